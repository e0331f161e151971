// The support of a GEV or a GPD is 1 + shape * residual / scale > 0. These functions keep the
// sampler inside it, so that it never meets an edge where the density drops to zero.

/**
 * How far the residuals that must be inside the support reach above zero, and below it. A level
 * that nothing passed may lie above the support, and a censored event's near bound below it.
 */
tuple(real, real) residual_range(vector residual, int N_censored, int N_exact, int N_levels) {
  real above = fmax(N_levels > 0 ? max(head(residual, N_censored + N_exact)) : max(residual), 1e-12);
  real below = fmax(N_censored > 0 ? -min(tail(residual, N_exact + N_levels)) : -min(residual), 1e-12);
  return (above, below);
}

/**
 * Fill in the central log scale and the shape, which is the last coefficient, and add their log
 * Jacobians to `log_density`.
 *
 * Usually the scale is free, and the shape is mapped into the interval that the residuals then
 * allow, which always holds 0. If the shape's prior rules out 0, `shape_first` reverses the roles.
 */
tuple(vector, real) with_scale_and_shape(
    vector coefficient, real log_density, vector free, data array[] int free_place,
    data array[] real low, data array[] real high, int scale_at, int shape_first, real above,
    real below) {
  int shape_at = rows(coefficient);
  vector[shape_at] filled = coefficient;
  real total = log_density;
  if (shape_first && free_place[shape_at] > 0) {
    total += log_slope_within(free[free_place[shape_at]], low[shape_at], high[shape_at]);
    filled[shape_at] = within(free[free_place[shape_at]], low[shape_at], high[shape_at]);
  }
  if (shape_first) {
    real shape = filled[shape_at];
    real least = fmax(low[scale_at], log(shape > 0 ? shape * below : -shape * above));
    total += log_slope_within(free[free_place[scale_at]], least, high[scale_at]);
    filled[scale_at] = within(free[free_place[scale_at]], least, high[scale_at]);
    return (filled, total);
  }
  if (free_place[scale_at] > 0) {
    total += log_slope_within(free[free_place[scale_at]], low[scale_at], high[scale_at]);
    filled[scale_at] = within(free[free_place[scale_at]], low[scale_at], high[scale_at]);
  }
  if (free_place[shape_at] > 0) {
    real scale = exp(filled[scale_at]);
    real least = fmax(low[shape_at], -scale / above);
    real most = fmin(high[shape_at], scale / below);
    total += log_slope_within(free[free_place[shape_at]], least, most);
    filled[shape_at] = within(free[free_place[shape_at]], least, most);
  }
  return (filled, total);
}
