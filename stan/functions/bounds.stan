/**
 * Map a free number into (low, high). Either end may be infinite.
 */
real within(real free, real low, real high) {
  if (is_inf(low) && is_inf(high)) {
    return free;
  } else if (is_inf(high)) {
    return low + exp(free);
  } else if (is_inf(low)) {
    return high - exp(free);
  }
  return low + (high - low) * inv_logit(free);
}

/**
 * The log Jacobian of `within`. The ends may depend on other parameters, so their distance counts.
 */
real log_slope_within(real free, real low, real high) {
  if (is_inf(low) && is_inf(high)) {
    return 0;
  } else if (is_inf(low) || is_inf(high)) {
    return free;
  }
  return log(high - low) + log_inv_logit(free) + log1m_inv_logit(free);
}
