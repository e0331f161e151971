// The baseline: a matrix exponential for each interval, with the same priors. Deaths are exact.
// Version: 1
data {
  int K;
  int M;
  array[M] int from;
  array[M] int to;
  int N;
  int C;
  matrix[N, C] X; // centred
  array[N] int origin;
  array[N] int destination;
  vector[N] gap;
  vector[M] prior_rate;
  vector[C] prior_sd;
}
parameters {
  vector<lower=0>[M] rate;
  matrix[C, M] beta;
}
model {
  rate ~ exponential(prior_rate);
  for (c in 1 : C) {
    beta[c] ~ normal(0, prior_sd[c]);
  }
  for (n in 1 : N) {
    vector[M] own = C > 0 ? rate .* exp(X[n] * beta)' : rate;
    matrix[K, K] Q = rep_matrix(0, K, K);
    for (m in 1 : M) {
      Q[from[m], to[m]] = own[m];
      Q[from[m], from[m]] -= own[m];
    }
    row_vector[K] reached = matrix_exp(Q * gap[n])[origin[n]];
    target += log(destination[n] == K ? reached * Q[ : , K] : reached[destination[n]]);
  }
}
