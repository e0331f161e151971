// The likelihood of extreme events. With z = precision * residual, where the precision is one
// over the central scale, a value has the Gumbel variate h = log1p(shape * z) / shape, and
// exp(-h) events are expected beyond it in a block.

/**
 * The Gumbel variates. Near a shape of 0, a series keeps the value and its gradient smooth.
 *
 * @param reach at least the largest absolute residual
 */
vector gumbel_variate(vector residual, real precision, real shape, real reach) {
  if (abs(shape) * precision * reach < 1e-5) {
    vector[rows(residual)] z = precision * residual;
    return z .* (1 - shape * z .* (0.5 - shape / 3 * z));
  }
  return log1p(shape * precision * residual) * inv(shape);
}

/**
 * The expected number of events beyond each level. A level may lie outside the support, where
 * that number is as good as zero or infinite.
 */
vector intensity(vector residual, real precision, real shape) {
  real reach = max(abs(residual));
  if (abs(shape) * precision * reach < 0.999) {
    return exp(-gumbel_variate(residual, precision, shape, reach));
  }
  return exp(fmin(log1p(fmax(shape * precision * residual, -1 + 1e-15)) * -inv(shape), 30));
}

/**
 * Add the log intensity of events whose values are known. For block maxima, also add the log
 * probability that nothing else in the block passed them, which makes it the GEV's log density.
 */
void exact_events_lp(vector residual, real log_scale, real precision, real shape, real reach,
                     int maxima) {
  int N = rows(residual);
  target += -N * log_scale;
  if (maxima && abs(shape) > 1e-3) {
    // 1 + shape * z is Frechet or Weibull, whose built-in densities make one pass over the rows.
    vector[N] t = fma(shape * precision, residual, 1);
    target += N * log(abs(shape))
              + (shape > 0 ? frechet_lpdf(t | inv(shape), 1) : weibull_lpdf(t | -inv(shape), 1));
  } else {
    vector[N] h = gumbel_variate(residual, precision, shape, reach);
    target += -(shape + 1) * sum(h) - (maxima ? sum(exp(-h)) : 0);
  }
}

/**
 * The log likelihood of censored events, each of which lies between a near and a far bound.
 *
 * @param near the residuals of the near bounds
 * @param beyond the intensity at each level, among which are the far bounds
 * @param far_bound each event's place in `beyond`; one past its end if there is no far bound
 * @param share how much of each block maximum's block was observed
 */
real censored_events(vector near, vector beyond, data array[] int far_bound, data vector share,
                     real precision, real shape, int maxima) {
  vector[rows(near)] between = intensity(near, precision, shape) - append_row(beyond, 0)[far_bound];
  return maxima ? sum(log1m_exp(-share .* between)) : sum(log(between));
}
