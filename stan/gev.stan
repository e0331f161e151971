// GEV regression for block maxima, the r largest values of each block, and point processes.
// Version: 5
//
// All three have one likelihood. Each event adds its log intensity, and each level that nothing
// else passed takes away the number of events that were expected beyond it. A block maximum is
// both an event and such a level. The response and the columns are standardised.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan
  #include functions/regression.stan
  #include functions/support.stan
  #include functions/events.stan
  #include functions/quantiles.stan
  #include functions/location.stan

  /**
   * The coefficients for a block that is exp(log_blocks) times as long. The Jacobian is 1.
   */
  vector in_longer_block(vector coefficient, int scale_at, real precision, data real log_blocks) {
    vector[rows(coefficient)] longer = coefficient;
    if (log_blocks != 0) {
      real shape = coefficient[rows(coefficient)];
      longer[1] += standard_value(log_blocks, shape) / precision;
      longer[scale_at] += shape * log_blocks;
    }
    return longer;
  }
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
  int<lower=0, upper=1> maxima; // whether each event is the largest of its block

  int<lower=1> K_location;
  int<lower=1> K_scale;
  matrix[rows(y), K_location] X_location; // ones, then centred columns
  matrix[rows(y), K_scale - 1] X_scale; // centred columns
  int<lower=0, upper=1> fixed_dispersion;
  real zero; // the standardised y of a response of 0
  int<lower=0, upper=K_location> N_anchored;
  vector[N_anchored] anchor; // rough values of the location's first coefficients
  // The sampler works with a block exp(log_blocks) times shorter than the model's. In one that
  // holds about a single event, the parameters of a point process are nearly independent.
  real log_blocks;

  // The coefficients are the location's, the log scale's, each smooth's log sd, and the shape.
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
                    shape, fmax(above, below), maxima);
  }
  vector[N_levels] beyond;
  if (N_levels > 0) {
    beyond = intensity(tail(residual, N_levels), precision, shape);
    target += -exp(log_blocks) * dot_product(blocks, beyond);
  }
  if (N_censored > 0) {
    target += censored_events(head(residual, N_censored), beyond, far_bound, share, precision,
                              shape, maxima);
  }

  coefficient = in_longer_block(coefficient, scale_at, precision, log_blocks);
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
  vector[P - last_scale - 1] log_smooth_sd;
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
    coefficient = in_longer_block(coefficient, scale_at, exp(-coefficient[scale_at]), log_blocks);
    location = head(coefficient, K_location);
    log_scale = segment(coefficient, scale_at, K_scale);
    log_smooth_sd = coefficient[(last_scale + 1) : (P - 1)];
    shape = coefficient[P];
  }
}
