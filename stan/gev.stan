// Extreme-value regression: block maxima, the r largest, point processes and excesses.
// Version: 2
//
// All are one likelihood. With h a value's Gumbel variate, exp(-h) events are expected beyond it
// in a block. Each event adds its log intensity; each level that nothing else passed takes away
// the events expected beyond it. A block maximum is both at once.
//
// The sampler moves `free`, which is mapped so that the data stay inside the support.
functions {
  #include functions/priors.stan
  #include functions/gev.stan
}
data {
  // The rows: C near ends of events known only within bounds, E exact events, U unpassed levels.
  int<lower=0> C;
  int<lower=0> E;
  int<lower=0> U;
  vector[C + E + U] y; // standardised
  int<lower=0, upper=1> maxima; // whether each event is the largest of its block
  array[C] int<lower=1, upper=U + 1> far_end; // among the levels; U + 1 for none
  vector<lower=0>[U] blocks; // for which each level was not passed

  int<lower=1> K_location;
  int<lower=1> K_scale;
  matrix[C + E + U, K_location] X_location; // ones, then centred columns
  matrix[C + E + U, K_scale - 1] X_scale; // centred columns
  int<lower=0, upper=1> fixed_dispersion; // whether the scale's terms multiply the location too
  real zero; // the standardised y of a response of 0
  real<lower=0> rate_years; // if positive, y are excesses, and the first coefficient is a log rate
  // The sampler's block is exp(-log_blocks) of the model's: one with about a single event makes
  // the parameters of a point process nearly independent.
  real log_blocks;

  // The coefficients are the location's, the log scale's, each smooth's log sd, and the shape.
  int<lower=3> P;
  array[P] int<lower=0, upper=P> slot; // place in `free`; 0 for a fixed coefficient
  array[P] real low; // for a fixed coefficient, low = high = its value
  array[P] real high;
  int<lower=0> W;
  array[W] int<lower=1, upper=P> wiggle; // the smooths' coefficients,
  array[W] int<lower=1, upper=P> wiggle_sd; // their log sds,
  vector<lower=0>[W] information; // and roughly what the data tell of each

  // A prior is on u = shift + stretch * coefficient, or on exp(u).
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  vector[P] shift;
  vector[P] stretch;
  array[P] int<lower=0, upper=1> on_exp;
  // A multivariate normal prior on M of the u, and a prior on Q quantiles.
  int<lower=0> M;
  array[M] int<lower=1, upper=P> joint;
  vector[M] joint_mean;
  matrix[M, M] joint_precision;
  int<lower=0, upper=3> Q;
  vector[Q] quantile_h;
  matrix[Q, 2] quantile_gamma;
}
transformed data {
  int N = C + E + U;
  int scale_at = K_location + 1;
  int last_scale = K_location + K_scale;
  matrix[N, K_location + 1] y_and_X = append_col(y, -X_location);
  row_vector[K_scale - 1] scale_sums = E > 0 ? ones_row_vector(E) * X_scale[(C + 1) : (C + E)] : zeros_row_vector(K_scale - 1);
  // A shape of 0 suits any data. If the prior rules that out, the scale must make the room.
  int scale_makes_room = N > 0 && (low[P] > 0 || high[P] < 0) && slot[scale_at] > 0;
}
parameters {
  vector[max(slot)] free;
}
model {
  vector[P] theta = to_vector(low);
  for (j in 1 : (P - 1)) {
    if (slot[j] > 0 && j != scale_at) {
      theta[j] = within_lp(free[slot[j]], low[j], high[j]);
    }
  }
  if (W > 0) {
    // Non-centred where the prior decides and centred where the data do, so there is no funnel.
    vector[W] spread = exp(theta[wiggle_sd]);
    vector[W] shrink = inv_sqrt(1 + square(spread) .* information);
    vector[W] standard = theta[wiggle] .* shrink;
    target += sum(log(shrink)) - 0.5 * dot_self(standard);
    theta[wiggle] = spread .* standard;
  }

  // z = residual / exp(theta[scale_at])
  vector[N] residual = y_and_X * append_row(1, theta[1 : K_location]);
  if (K_scale > 1 && N > 0) {
    vector[N] factor = exp(X_scale * -theta[(scale_at + 1) : last_scale]);
    residual = fixed_dispersion ? (y - zero) .* factor + (zero - theta[1]) : residual .* factor;
    target += -scale_sums * theta[(scale_at + 1) : last_scale];
  }

  // The support is 1 + shape * z > 0. An unpassed level may lie above it, and a near end below.
  real above = fmax(U > 0 ? max(head(residual, C + E)) : max(residual), 1e-12);
  real below = fmax(C > 0 ? -min(tail(residual, E + U)) : -min(residual), 1e-12);
  if (scale_makes_room) {
    if (slot[P] > 0) {
      theta[P] = within_lp(free[slot[P]], low[P], high[P]);
    }
    real least = log(theta[P] > 0 ? theta[P] * below : -theta[P] * above);
    theta[scale_at] = within_lp(free[slot[scale_at]], fmax(low[scale_at], least), high[scale_at]);
  } else {
    if (slot[scale_at] > 0) {
      theta[scale_at] = within_lp(free[slot[scale_at]], low[scale_at], high[scale_at]);
    }
    if (slot[P] > 0) {
      real scale = exp(theta[scale_at]);
      theta[P] = within_lp(free[slot[P]], fmax(low[P], -scale / above), fmin(high[P], scale / below));
    }
  }

  real shape = theta[P];
  real precision = exp(-theta[scale_at]);
  if (E > 0) {
    vector[E] exact = E < N ? segment(residual, C + 1, E) : residual;
    target += -E * theta[scale_at];
    if (maxima && abs(shape) > 1e-3) {
      // 1 + shape * z is Frechet or Weibull, whose built-in densities make one pass over the rows.
      vector[E] t = fma(shape * precision, exact, 1);
      target += E * log(abs(shape)) + (shape > 0 ? frechet_lpdf(t | inv(shape), 1) : weibull_lpdf(t | -inv(shape), 1));
    } else {
      vector[E] h = gumbel_variate(exact, precision, shape, fmax(above, below));
      target += -(shape + 1) * sum(h) - (maxima ? sum(exp(-h)) : 0);
    }
  }
  if (C + U > 0) {
    vector[U] beyond = U > 0 ? intensity(tail(residual, U), precision, shape) : zeros_vector(0);
    target += -exp(log_blocks) * dot_product(blocks, beyond);
    if (C > 0) {
      vector[C] inside = intensity(head(residual, C), precision, shape) - append_row(beyond, 0)[far_end];
      target += maxima ? sum(log1m_exp(-inside)) : sum(log(inside));
    }
  }
  if (rate_years > 0) {
    target += (C + E) * theta[1] - rate_years * exp(theta[1]);
  }

  // Back to the model's own block, for the priors. The Jacobian is 1.
  if (log_blocks != 0) {
    theta[1] += standard_value(log_blocks, shape) / precision;
    theta[scale_at] += shape * log_blocks;
  }
  for (j in 1 : P) {
    if (slot[j] > 0 && family[j] > 0) {
      target += coordinate_prior(shift[j] + stretch[j] * theta[j], on_exp[j], family[j], arguments[j]);
    }
  }
  if (M > 0) {
    target += -0.5 * quad_form(joint_precision, shift[joint] + stretch[joint] .* theta[joint] - joint_mean);
  }
  if (Q > 0) {
    target += quantile_prior(shift[1] + stretch[1] * theta[1], exp(shift[scale_at] + theta[scale_at]),
                             shape, quantile_h, quantile_gamma, stretch[1] > 0 ? 1 : -1);
  }
}
