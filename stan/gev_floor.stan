// Block extremes that cannot go below a floor, as rain and flows cannot go below zero.
// Version: 2
//
// With the chance at_floor a block's extreme is the floor. Otherwise it follows the GEV of gev.stan,
// and is the floor if it would lie below. The response and the columns are standardised, and minima
// have their sign turned.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan
  #include functions/regression.stan
  #include functions/support.stan
  #include functions/events.stan
  #include functions/quantiles.stan
  #include functions/location.stan
}
data {
  // The rows are the near bounds of censored events, then exact events, then levels.
  int<lower=0> N_censored;
  int<lower=0> N_exact;
  int<lower=0> N_levels;
  vector[N_censored + N_exact + N_levels] y;
  array[N_censored] int<lower=1, upper=N_levels + 1> far_bound; // N_levels + 1 for none
  vector<lower=0, upper=1>[N_censored] share; // of its block that was observed
  vector<lower=0>[N_levels] blocks; // the blocks in which each level was not passed

  int<lower=1> K_location;
  int<lower=1> K_scale;
  matrix[rows(y), K_location] X_location; // ones, then centred columns
  matrix[rows(y), K_scale - 1] X_scale; // centred columns
  int<lower=0, upper=1> fixed_dispersion;
  real zero; // the standardised y of a response of 0
  int<lower=0, upper=K_location> N_anchored;
  vector[N_anchored] anchor; // rough values of the location's first coefficients

  // Levels at or below which some blocks lay: the floor, or a bound above it. Unlike the rows
  // above, they may lie outside the GEV's support.
  int<lower=0> N_low;
  vector[N_low] low_y;
  vector<lower=0>[N_low] low_blocks;
  matrix[N_low, K_location] low_X_location;
  matrix[N_low, K_scale - 1] low_X_scale;
  int<lower=0, upper=1> minima;
  real<lower=0> blocks_above; // those that are known to lie above the floor

  // The coefficients are the location's, the log scale's, each smooth's log sd, at_floor, and
  // the shape.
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

  // An expert's prior on three quantiles, if there is one.
  int<lower=0, upper=3> N_quantiles;
  vector[N_quantiles] quantile_variate;
  matrix[N_quantiles, 2] quantile_gamma;
}
transformed data {
  int N = rows(y);
  int scale_at = K_location + 1;
  int last_scale = K_location + K_scale;
  int shape_first = N > 0 && (low[P] > 0 || high[P] < 0) && free_place[scale_at] > 0;
  matrix[N, K_location + 1] y_and_X = append_col(y, -X_location);
  matrix[N_low, K_location + 1] low_y_and_X = append_col(low_y, -low_X_location);
  row_vector[K_scale - 1] exact_X_scale = zeros_row_vector(K_scale - 1); // summed over the events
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
  if (N_anchored > 0) {
    coefficient = from_anchor(coefficient, anchor, free[free_place[scale_at]]);
    log_density += N_anchored * free[free_place[scale_at]];
  }
  vector[K_scale - 1] scale_slope = coefficient[(scale_at + 1) : last_scale];
  vector[N] residual = residuals(coefficient[1 : K_location], scale_slope, y, y_and_X, X_scale,
                                 fixed_dispersion, zero);
  if (K_scale > 1 && N > 0) {
    log_density += -exact_X_scale * scale_slope; // the Jacobian of those residuals
  }
  (above, below) = residual_range(residual, N_censored, N_exact, N_levels);
  (coefficient, log_density) = with_scale_and_shape(coefficient, log_density, free, free_place, low,
                                                    high, scale_at, shape_first, above, below);
  target += log_density;

  real shape = coefficient[P];
  real precision = exp(-coefficient[scale_at]);
  if (N_exact > 0) {
    exact_events_lp(segment(residual, N_censored + 1, N_exact), coefficient[scale_at], precision,
                    shape, fmax(above, below), 1);
  }
  vector[N_levels] beyond;
  if (N_levels > 0) {
    beyond = intensity(tail(residual, N_levels), precision, shape);
    target += -dot_product(blocks, beyond);
  }
  if (N_censored > 0) {
    target += censored_events(head(residual, N_censored), beyond, far_bound, share, precision,
                              shape, 1);
  }

  real at_floor = coefficient[P - 1];
  target += blocks_above * log1m(at_floor);
  if (N_low > 0) {
    vector[N_low] low_residual = residuals(coefficient[1 : K_location], scale_slope, low_y,
                                           low_y_and_X, low_X_scale, fixed_dispersion, zero);
    vector[N_low] unpassed = exp(-intensity(low_residual, precision, shape));
    vector[N_low] under = minima ? 1 - unpassed : unpassed;
    target += dot_product(low_blocks, log(at_floor + (1 - at_floor) * under));
  }

  coefficient_priors_lp(coefficient, free_place, family, arguments, shift, stretch, on_exp, joint,
                        joint_mean, joint_precision);
  if (N_quantiles > 0) {
    target += quantile_prior(shift[1] + stretch[1] * coefficient[1],
                             exp(shift[scale_at] + coefficient[scale_at]), shape, quantile_variate,
                             quantile_gamma, stretch[1] > 0 ? 1 : -1);
  }
}
generated quantities {
  vector[K_location] location;
  vector[K_scale] log_scale;
  vector[P - last_scale - 2] log_smooth_sd;
  real at_floor;
  real shape;
  {
    // The model block's mapping again. Transformed parameters would have to write every residual.
    vector[P] coefficient = regression_coefficients(free, free_place, low, high, scale_at, penalised,
                                                    penalised_sd, information).1;
    if (N_anchored > 0) {
      coefficient = from_anchor(coefficient, anchor, free[free_place[scale_at]]);
    }
    vector[N] residual = residuals(coefficient[1 : K_location], coefficient[(scale_at + 1) : last_scale],
                                   y, y_and_X, X_scale, fixed_dispersion, zero);
    tuple(real, real) reach = residual_range(residual, N_censored, N_exact, N_levels);
    coefficient = with_scale_and_shape(coefficient, 0, free, free_place, low, high, scale_at,
                                       shape_first, reach.1, reach.2).1;
    location = head(coefficient, K_location);
    log_scale = segment(coefficient, scale_at, K_scale);
    log_smooth_sd = coefficient[(last_scale + 1) : (P - 2)];
    at_floor = coefficient[P - 1];
    shape = coefficient[P];
  }
}
