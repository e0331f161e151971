// A Gaussian additive model with AR(1) errors, its coefficients integrated out.
// Version: 1
//
// The rows enter only through a few moment matrices, so a gradient costs the same for any
// number of them. With z = (columns, residual of a pilot fit), and over the neighbours at each gap,
//   ends = sum of z z' / 2 over each series' first and last row,
//   differences = sum of (z - z_before)(z - z_before)' / 4,
//   sums = sum of (z + z_before)(z + z_before)' / 4.
// The whitened rows' z z' sum to ends + differences / t + sums * t, where t = (1 - r) / (1 + r)
// and r = rho^gap. No term is negative, so nothing cancels near rho = 1.
functions {
  #include functions/priors.stan
}
data {
  real<lower=0> N; // 0 for the prior
  int<lower=0> K;
  vector<lower=0>[K] gap;
  array[K] int<lower=0, upper=1> odd; // whether rho^gap has the sign of rho
  vector[K] pairs;

  // Only R of the coefficients have independent columns. The others, turned into directions
  // that the data cannot see, and the pilot's distance from the prior mean make up `side`.
  int<lower=1> R;
  int<lower=1> Q;
  matrix[R + Q - 1, Q] side;
  // Each column is a moment over N: the ends, K differences, then K sums.
  matrix[R * R, 2 * K + 1] xx;
  matrix[R, 2 * K + 1] xy;
  row_vector[2 * K + 1] yy;

  // The parameters are rho, log sigma, and the log sd of each smooth.
  int<lower=2> P;
  vector[R + Q - 1] log_prior_sd; // of each coefficient; 0 for a smooth's
  matrix[R + Q - 1, P] in_smooth;
  array[P] int<lower=0, upper=P> slot; // place in `free`; 0 for a fixed parameter
  array[P] real low; // for a fixed parameter, low = high = its value
  array[P] real high;

  // A prior is on u = shift + stretch * parameter, or on exp(u).
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  array[P] real shift;
  array[P] real stretch;
  array[P] int<lower=0, upper=1> on_exp;
}
transformed data {
  row_vector[Q] last = one_hot_row_vector(Q, Q);
  matrix[Q, Q] corner = last' * last;
  matrix[R, Q] side_seen = side[1 : R];
}
parameters {
  vector[max(slot)] free;
}
model {
  vector[P] theta = to_vector(low);
  for (j in 1 : P) {
    if (slot[j] > 0) {
      // The sampler moves the innovations' sd, which the data fix whatever rho is.
      real shear = j == 2 ? -0.5 * log1m(square(theta[1])) : 0;
      theta[j] = within_lp(free[slot[j]] + shear, low[j], high[j]);
      target += coordinate_prior(shift[j] + stretch[j] * theta[j], on_exp[j], family[j], arguments[j]);
    }
  }

  if (N > 0) {
    vector[K] r = pow(abs(theta[1]), gap);
    for (k in 1 : K) {
      if (odd[k] && theta[1] < 0) {
        r[k] = -r[k];
      }
    }
    vector[K] t = (1 - r) ./ (1 + r);
    vector[2 * K + 1] weight = append_row(1, append_row(inv(t), t));
    vector[R + Q - 1] log_sd = log_prior_sd + in_smooth * theta;

    // The joint precision of coefficients and residual, times `unit`, factored by blocks.
    real unit = exp(2 * theta[2]) / N;
    vector[R + Q - 1] precision = unit * exp(-2 * log_sd);
    vector[R] seen = precision[1 : R];
    matrix[R, R] root = cholesky_decompose(add_diag(to_matrix(xx * weight, R, R), seen));
    matrix[R, Q] across = mdivide_left_tri_low(root, diag_pre_multiply(seen, side_seen) + xy * weight * last);
    matrix[Q, Q] rest = side' * diag_pre_multiply(precision, side) + yy * weight * corner - crossprod(across);
    vector[Q] tail = diagonal(cholesky_decompose((rest + rest') / 2));

    target += -N * theta[2] - 0.5 * dot_product(pairs, log1m(square(r))) - sum(log_sd);
    target += 0.5 * (R + Q - 1) * log(unit) - sum(log(diagonal(root))) - sum(log(head(tail, Q - 1)));
    target += -0.5 * square(tail[Q]) / unit;
  }
}
