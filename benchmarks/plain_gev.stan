// The baseline: a GEV with a trend as one would first write it, on standardised data.
// Version: 1
data {
  int N;
  vector[N] y;
  vector[N] t;
}
parameters {
  real location;
  real trend;
  real log_scale;
  real shape;
}
model {
  vector[N] h = log1p(shape * (y - location - trend * t) / exp(log_scale)) / shape;
  target += -N * log_scale - (1 + shape) * sum(h) - sum(exp(-h));
  location ~ normal(0, 10);
  trend ~ normal(0, 10);
  log_scale ~ normal(0, 5);
  shape ~ normal(0, 0.5);
}
