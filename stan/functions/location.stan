/**
 * Each row's distance from its location, shrunk or stretched to the central scale. With a fixed
 * dispersion, the scale's terms multiply the location too, about the response's own zero.
 */
vector residuals(vector location, vector scale_slope, data vector y, data matrix y_and_X,
                 data matrix X_scale, int fixed_dispersion, data real zero) {
  vector[rows(y)] residual = y_and_X * append_row(1, location);
  if (rows(scale_slope) == 0 || rows(y) == 0) {
    return residual;
  }
  vector[rows(y)] factor = exp(X_scale * -scale_slope);
  return fixed_dispersion ? (y - zero) .* factor + (zero - location[1]) : residual .* factor;
}

/**
 * Measure the first coefficients from their `anchor`, in units of the scale. The data fix a
 * location to within a share of the scale, which in a short record would make a funnel.
 */
vector from_anchor(vector coefficient, data vector anchor, real log_scale) {
  return append_row(anchor + exp(log_scale) * head(coefficient, rows(anchor)),
                    tail(coefficient, rows(coefficient) - rows(anchor)));
}
