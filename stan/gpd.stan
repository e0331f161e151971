// Peaks over a threshold: a Poisson number of them, with generalised Pareto excesses.
// Version: 2
//
// An excess's density is the intensity of an event whose location is the threshold, so this shares
// its likelihood's functions with gev.stan. The excesses and the columns are standardised.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan
  #include functions/regression.stan
  #include functions/support.stan
  #include functions/events.stan

  /**
   * Each excess, shrunk or stretched to the central scale.
   */
  vector residuals(vector scale_slope, data vector y, data matrix X_scale) {
    if (rows(scale_slope) == 0 || rows(y) == 0) {
      return y;
    }
    return y .* exp(X_scale * -scale_slope);
  }
}
data {
  // The rows are the near bounds of censored excesses, then exact excesses, then far bounds.
  int<lower=0> N_censored;
  int<lower=0> N_exact;
  int<lower=0> N_levels;
  vector[N_censored + N_exact + N_levels] y;
  array[N_censored] int<lower=1, upper=N_levels + 1> far_bound; // N_levels + 1 for none
  vector<lower=0, upper=1>[N_censored] share; // of its block that was observed

  int<lower=1> K_scale;
  matrix[rows(y), K_scale - 1] X_scale; // centred columns

  // The observed time at each distinct row of the log rate's columns, which begin with ones.
  int<lower=1> N_times;
  vector<lower=0>[N_times] years;
  int<lower=1> K_rate;
  matrix[N_times, K_rate] X_rate;
  vector[K_rate] peaks_X_rate; // the sum of the peaks' own rows

  // The coefficients are the log rate's, the log scale's, each smooth's log sd, and the shape.
  int<lower=3> P;
  // The priors and bounds. A fixed coefficient has no free place, and low = high = its value.
  array[P] int<lower=0, upper=P> free_place;
  array[P] real low;
  array[P] real high;
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  vector[P] shift;
  vector[P] stretch;
  array[P] int<lower=0, upper=1> on_exp;
  int<lower=0> N_joint;
  array[N_joint] int<lower=1, upper=P> joint;
  vector[N_joint] joint_mean;
  matrix[N_joint, N_joint] joint_precision;

  // Each penalised coefficient, the log sd of its smooth, and about how much the data tell of it.
  int<lower=0> N_penalised;
  array[N_penalised] int<lower=1, upper=P> penalised;
  array[N_penalised] int<lower=1, upper=P> penalised_sd;
  vector<lower=0>[N_penalised] information;
}
transformed data {
  int N = rows(y);
  int scale_at = K_rate + 1;
  int last_scale = K_rate + K_scale;
  int shape_first = N > 0 && (low[P] > 0 || high[P] < 0) && free_place[scale_at] > 0;
  row_vector[K_scale - 1] exact_X_scale = zeros_row_vector(K_scale - 1); // summed over the peaks
  if (N_exact > 0) {
    exact_X_scale = ones_row_vector(N_exact) * X_scale[(N_censored + 1) : (N_censored + N_exact)];
  }
}
parameters {
  vector[max(free_place)] free;
}
model {
  vector[P] coefficient;
  real log_density, above, below;
  (coefficient, log_density) = regression_coefficients(free, free_place, low, high, scale_at,
                                                       penalised, penalised_sd, information);
  vector[K_scale - 1] scale_slope = coefficient[(scale_at + 1) : last_scale];
  vector[N] residual = residuals(scale_slope, y, X_scale);
  if (K_scale > 1 && N > 0) {
    log_density += -exact_X_scale * scale_slope; // the Jacobian of those residuals
  }
  (above, below) = residual_range(residual, N_censored, N_exact, N_levels);
  (coefficient, log_density) = with_scale_and_shape(coefficient, log_density, free, free_place, low,
                                                    high, scale_at, shape_first, above, below);
  target += log_density;

  vector[K_rate] log_rate = head(coefficient, K_rate);
  real shape = coefficient[P];
  real precision = exp(-coefficient[scale_at]);
  if (N_exact > 0) {
    exact_events_lp(segment(residual, N_censored + 1, N_exact), coefficient[scale_at], precision,
                    shape, fmax(above, below), 0);
  }
  if (N_censored > 0) {
    vector[N_levels] beyond;
    if (N_levels > 0) {
      beyond = intensity(tail(residual, N_levels), precision, shape);
    }
    target += censored_events(head(residual, N_censored), beyond, far_bound, share, precision,
                              shape, 0);
  }
  target += dot_product(peaks_X_rate, log_rate) - dot_product(years, exp(X_rate * log_rate));

  coefficient_priors_lp(coefficient, free_place, family, arguments, shift, stretch, on_exp, joint,
                        joint_mean, joint_precision);
}
generated quantities {
  vector[K_rate] log_rate;
  vector[K_scale] log_scale;
  vector[P - last_scale - 1] log_smooth_sd;
  real shape;
  {
    // The model block's mapping again. Transformed parameters would have to write every residual.
    vector[P] coefficient = regression_coefficients(free, free_place, low, high, scale_at, penalised,
                                                    penalised_sd, information).1;
    vector[N] residual = residuals(coefficient[(scale_at + 1) : last_scale], y, X_scale);
    tuple(real, real) reach = residual_range(residual, N_censored, N_exact, N_levels);
    coefficient = with_scale_and_shape(coefficient, 0, free, free_place, low, high, scale_at,
                                       shape_first, reach.1, reach.2).1;
    log_rate = head(coefficient, K_rate);
    log_scale = segment(coefficient, scale_at, K_scale);
    log_smooth_sd = coefficient[(last_scale + 1) : (P - 1)];
    shape = coefficient[P];
  }
}
