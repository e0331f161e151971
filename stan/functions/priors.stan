/**
 * Log density, up to a constant, of one prior from pystanevt/priors.py.
 *
 * @param x value, inside the prior's support
 * @param family 1 normal, 2 Student t, 3 gamma, 4 scaled beta, 5 uniform
 * @param a the family's arguments, in the order of its Python class
 */
real stated_prior_lpdf(real x, int family, data array[] real a) {
  if (family == 1) {
    return -0.5 * square((x - a[1]) / a[2]);
  } else if (family == 2) {
    return -0.5 * (a[1] + 1) * log1p(square((x - a[2]) / a[3]) / a[1]);
  } else if (family == 3) {
    return (a[1] - 1) * log(x) - a[2] * x;
  } else if (family == 4) {
    return (a[1] - 1) * log(x - a[3]) + (a[2] - 1) * log(a[4] - x);
  }
  return 0;
}

/**
 * Log density, up to a constant, of a number u whose prior is on u itself or on exp(u).
 */
real parameter_prior(real u, int on_exp, int family, data array[] real a) {
  return on_exp ? stated_prior_lpdf(exp(u) | family, a) + u : stated_prior_lpdf(u | family, a);
}
