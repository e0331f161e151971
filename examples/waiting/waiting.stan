// Version: 1
// Independent, exponential waiting times, with a gamma prior on their rate.
data {
  int<lower=0> N;
  vector<lower=0>[N] wait;
  real<lower=0> prior_shape;
  real<lower=0> prior_rate;
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ gamma(prior_shape, prior_rate);
  wait ~ exponential(rate);
}
