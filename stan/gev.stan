// Generalised extreme-value regression: covariates in the location and in the log scale.
// Version: 1
//
// The coefficients are, in order: the location's, the log scale's, and the shape. The first
// of each group is its value at the covariates' means. The sampler moves `free`, which is
// mapped so that every observation stays inside the support.
functions {
  #include functions/priors.stan
  #include functions/gev.stan
}
data {
  int<lower=0> N;
  int<lower=1> K_location;
  int<lower=1> K_scale;
  vector[N] y; // standardised
  matrix[N, K_location] X_location; // ones, then centred columns
  matrix[N, K_scale - 1] X_scale; // centred columns

  int<lower=3, upper=3 + K_location + K_scale> P;
  array[P] int<lower=0, upper=P> slot; // place in `free`; 0 for a fixed coefficient
  array[P] real low; // for a fixed coefficient, low = high = its value
  array[P] real high;

  // A prior is on u = shift + stretch * coefficient, or on exp(u).
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  array[P] real shift;
  array[P] real stretch;
  array[P] int<lower=0, upper=1> on_exp;
}
transformed data {
  int scale_at = K_location + 1;
  matrix[N, K_location + 1] y_and_X = append_col(y, -X_location);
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

  // z = residual / exp(theta[scale_at])
  vector[N] residual = y_and_X * append_row(1, theta[1 : K_location]);
  if (K_scale > 1 && N > 0) {
    residual .*= exp(X_scale * -theta[(scale_at + 1) : (P - 1)]);
  }
  real above = fmax(max(residual), 1e-12);
  real below = fmax(-min(residual), 1e-12);

  // The support is 1 + shape * z > 0 for every z.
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

  for (j in 1 : P) {
    if (slot[j] > 0) {
      real u = shift[j] + stretch[j] * theta[j];
      target += on_exp[j] ? stated_prior_lpdf(exp(u) | family[j], arguments[j]) + u
                : stated_prior_lpdf(u | family[j], arguments[j]);
    }
  }

  real precision = exp(-theta[scale_at]);
  vector[N] h = gumbel_variate(residual, precision, theta[P], fmax(above, below));
  // The scale's centred columns sum to zero, and drop out of the sum of log scales.
  target += gumbel_lupdf(h | 0, 1) - theta[P] * sum(h) - N * theta[scale_at];
}
