// A Gaussian additive model with AR(1) errors, with its coefficients integrated out.
// Version: 2
//
// The rows enter only through a few moment matrices, so a gradient costs the same for any number
// of them. docs/additive-derivation.md derives each step; the numbers here are its equations'.
// The response is standardised.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan

  /**
   * The errors' correlation across each gap, rho^gap.
   */
  vector gap_correlations(real rho, data vector gap, data array[] int odd) {
    vector[rows(gap)] r = pow(abs(rho), gap);
    for (k in 1 : rows(gap)) {
      if (odd[k] && rho < 0) {
        r[k] = -r[k];
      }
    }
    return r;
  }

  /**
   * The weights with which the ends, the differences and the sums add up to the cross products of
   * the whitened rows (2). None is negative, so nothing cancels near rho = 1.
   */
  vector moment_weights(vector r) {
    vector[rows(r)] t = (1 - r) ./ (1 + r);
    return append_row(1, append_row(inv(t), t));
  }

  /**
   * The Cholesky factor of the joint precision (5), by blocks. Return its diagonal for the
   * identified coefficients, and for the unidentified directions followed by the residual.
   *
   * @param weight from `moment_weights`
   * @param precision each coefficient's prior precision, in the units of the moments
   */
  tuple(vector, vector) cholesky_diagonal(vector weight, vector precision, data matrix xx,
                                          data matrix xy, data row_vector yy, data matrix border,
                                          data row_vector last) {
    int R = rows(xy);
    int B = cols(border);
    vector[R] identified = precision[1 : R];
    matrix[R, R] root = cholesky_decompose(add_diag(to_matrix(xx * weight, R, R), identified));
    matrix[R, B] across = mdivide_left_tri_low(root, diag_pre_multiply(identified, border[1 : R])
                                                     + xy * weight * last);
    matrix[B, B] rest = border' * diag_pre_multiply(precision, border)
                        + yy * weight * (last' * last) - crossprod(across);
    return (diagonal(root), diagonal(cholesky_decompose((rest + rest') / 2)));
  }
}
data {
  real<lower=0> N; // rows; 0 to sample the prior
  int<lower=0> N_gaps;
  vector<lower=0>[N_gaps] gap; // in steps
  array[N_gaps] int<lower=0, upper=1> odd; // whether rho^gap has the sign of rho
  vector[N_gaps] pairs; // the neighbouring rows that are so far apart

  // R of the K coefficients have independent columns. `border` holds the K - R directions that the
  // data cannot identify, and then the prior mean less the pilot estimate (4).
  int<lower=1> K;
  int<lower=1, upper=K> R;
  matrix[K, K - R + 1] border;
  // Each column is a moment (1) over N: the ends, each gap's differences, then each gap's sums.
  matrix[R * R, 2 * N_gaps + 1] xx;
  matrix[R, 2 * N_gaps + 1] xy;
  row_vector[2 * N_gaps + 1] yy;

  // The parameters are rho, log sigma, and each smooth's log sd.
  int<lower=2> P;
  vector[K] log_prior_sd; // of each coefficient; 0 for a penalised one
  matrix[K, P - 2] in_smooth; // 1 where a coefficient belongs to a smooth

  // A fixed parameter has no free place, and low = high = its value.
  array[P] int<lower=0, upper=P> free_place;
  array[P] real low;
  array[P] real high;
  // A prior is on u = shift + stretch * parameter, or on exp(u).
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  array[P] real shift;
  array[P] real stretch;
  array[P] int<lower=0, upper=1> on_exp;
}
transformed data {
  int B = K - R + 1;
  row_vector[B] last = one_hot_row_vector(B, B);
}
parameters {
  vector[max(free_place)] free;
}
transformed parameters {
  real rho;
  real log_sigma;
  vector[P - 2] log_smooth_sd;
  real log_prior = 0; // with the Jacobian of the mapping from `free`
  {
    vector[P] value = to_vector(low);
    for (j in 1 : P) {
      if (free_place[j] > 0) {
        // For sigma, the sampler moves the innovations' sd, which the data fix whatever rho is.
        real unbounded = free[free_place[j]] + (j == 2 ? -0.5 * log1m(square(value[1])) : 0);
        log_prior += log_slope_within(unbounded, low[j], high[j]);
        value[j] = within(unbounded, low[j], high[j]);
        log_prior += parameter_prior(shift[j] + stretch[j] * value[j], on_exp[j], family[j],
                                     arguments[j]);
      }
    }
    rho = value[1];
    log_sigma = value[2];
    log_smooth_sd = tail(value, P - 2);
  }
}
model {
  target += log_prior;
  if (N > 0) {
    vector[N_gaps] r = gap_correlations(rho, gap, odd);
    vector[2 * N_gaps + 1] weight = moment_weights(r);
    vector[K] log_sd = P > 2 ? log_prior_sd + in_smooth * log_smooth_sd : log_prior_sd;
    real unit = exp(2 * log_sigma) / N; // the moments were divided by N
    vector[R] identified;
    vector[B] rest;
    (identified, rest) = cholesky_diagonal(weight, unit * exp(-2 * log_sd), xx, xy, yy, border, last);

    // The marginal likelihood (6): the determinants of the errors' covariance and of the prior's,
    // the determinant of the coefficients' posterior precision, and the penalised sum of squares.
    target += -N * log_sigma - 0.5 * dot_product(pairs, log1m(square(r))) - sum(log_sd);
    target += 0.5 * K * log(unit) - sum(log(identified)) - sum(log(head(rest, B - 1)));
    target += -0.5 * square(rest[B]) / unit;
  }
}
