/**
 * h = log1p(shape * z) / shape, the Gumbel variate that matches the standardised GEV value
 * z = precision * residual. Near a shape of 0 a series keeps value and gradient smooth.
 *
 * @param reach the largest |residual|
 */
vector gumbel_variate(vector residual, real precision, real shape, real reach) {
  if (abs(shape) * precision * reach < 1e-5) {
    vector[rows(residual)] z = precision * residual;
    return z .* (1 - shape * z .* (0.5 - shape / 3 * z));
  }
  return log1p(shape * precision * residual) * inv(shape);
}
