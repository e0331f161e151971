// The baseline: simplex rows with Dirichlet priors, and every power up to the longest gap.
// The pairs are counted beforehand, which already spares it a loop over the rows.
// Version: 1
data {
  int K;
  array[K] vector[K] prior;
  int N;
  array[N] int gap;
  array[N] int origin;
  array[N] int destination;
  vector[N] count;
}
parameters {
  array[K] simplex[K] p;
}
model {
  array[max(gap)] matrix[K, K] power;
  for (i in 1 : K) {
    p[i] ~ dirichlet(prior[i]);
    power[1, i] = p[i]';
  }
  for (m in 2 : max(gap)) {
    power[m] = power[m - 1] * power[1];
  }
  for (n in 1 : N) {
    target += count[n] * log(power[gap[n], origin[n], destination[n]]);
  }
}
