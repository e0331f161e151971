/**
 * The standardised GEV value whose Gumbel variate is h.
 */
real standard_value(real h, real shape) {
  return abs(shape * h) < 1e-8 ? h * (1 + shape * h / 2) : expm1(shape * h) / shape;
}

/**
 * Log density, up to a constant, of the prior of Coles and Tawn (1996): gamma distributions for
 * one quantile and for the steps to two more. It has the Jacobian to (location, log scale, shape).
 *
 * @param h the quantiles' Gumbel variates
 * @param gamma a shape and a rate for each
 * @param direction 1 for maxima, -1 for minima
 */
real quantile_prior(real location, real scale, real shape, data vector h, data matrix gamma,
                    data real direction) {
  vector[3] z = [standard_value(h[1], shape), standard_value(h[2], shape), standard_value(h[3], shape)]';
  vector[3] steps = [location + direction * scale * z[1], scale * (z[2] - z[1]), scale * (z[3] - z[2])]';
  // The determinant is 0 / 0 at a shape of 0.
  real safe = abs(shape) < 1e-5 ? 1e-5 : shape;
  vector[3] next = h[{2, 3, 1}];
  real volume = dot_product(expm1(safe * (h + next)), next - h) / square(safe);
  return dot_product(gamma[ : , 1] - 1, log(steps)) - dot_product(gamma[ : , 2], steps)
         + 2 * log(scale) + log(abs(volume));
}
