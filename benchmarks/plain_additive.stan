// The baseline, in the manner of brms: every coefficient is sampled, the smooths' ones
// non-centred, and each gradient passes over all the rows.
// Version: 1
data {
  int N;
  int K;
  int J;
  int Q;
  vector[N] y;
  matrix[N, K] X;
  matrix[N, Q] Z;
  array[Q] int smooth;
}
parameters {
  vector[K] b;
  vector[Q] z;
  vector<lower=0>[J] sds;
  real<lower=0> sigma;
  real<lower=-1, upper=1> ar;
}
model {
  vector[N] error = y - X * b - Z * (sds[smooth] .* z);
  error[1] ~ normal(0, sigma / sqrt(1 - square(ar)));
  error[2 : N] ~ normal(ar * error[1 : (N - 1)], sigma);
  b ~ normal(0, 2.5);
  z ~ std_normal();
  sds ~ student_t(3, 0, 2.5);
  sigma ~ student_t(3, 0, 1);
}
