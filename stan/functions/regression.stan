/**
 * Map the free numbers to every coefficient but the central log scale and the shape, whose
 * limits depend on the data; a model without those two has a `scale_at` of 0. Return the
 * coefficients, and the log Jacobian plus the log prior of the smooths' penalised coefficients.
 *
 * Those are non-centred where their prior decides and centred where the data do, which avoids a
 * funnel at either extreme.
 */
tuple(vector, real) regression_coefficients(
    vector free, data array[] int free_place, data array[] real low, data array[] real high,
    int scale_at, data array[] int penalised, data array[] int penalised_sd,
    data vector information) {
  vector[size(low)] coefficient = to_vector(low);
  real log_density = 0;
  for (j in 1 : (size(low) - (scale_at > 0))) {
    if (free_place[j] > 0 && j != scale_at) {
      log_density += log_slope_within(free[free_place[j]], low[j], high[j]);
      coefficient[j] = within(free[free_place[j]], low[j], high[j]);
    }
  }
  if (size(penalised) > 0) {
    vector[size(penalised)] prior_sd = exp(coefficient[penalised_sd]);
    vector[size(penalised)] shrinkage = inv_sqrt(1 + square(prior_sd) .* information);
    vector[size(penalised)] standard = coefficient[penalised] .* shrinkage;
    log_density += sum(log(shrinkage)) - 0.5 * dot_self(standard);
    coefficient[penalised] = prior_sd .* standard;
  }
  return (coefficient, log_density);
}

/**
 * Add each coefficient's own prior, which is on u = shift + stretch * coefficient or on exp(u).
 */
void own_priors_lp(vector coefficient, data array[] int free_place, data array[] int family,
                   data array[,] real arguments, data vector shift, data vector stretch,
                   data array[] int on_exp) {
  for (j in 1 : rows(coefficient)) {
    if (free_place[j] > 0 && family[j] > 0) {
      target += parameter_prior(shift[j] + stretch[j] * coefficient[j], on_exp[j], family[j],
                                arguments[j]);
    }
  }
}

/**
 * Add those priors, and the multivariate normal prior of the u that `joint` lists.
 */
void coefficient_priors_lp(
    vector coefficient, data array[] int free_place, data array[] int family,
    data array[,] real arguments, data vector shift, data vector stretch, data array[] int on_exp,
    data array[] int joint, data vector joint_mean, data matrix joint_precision) {
  own_priors_lp(coefficient, free_place, family, arguments, shift, stretch, on_exp);
  if (size(joint) > 0) {
    target += -0.5 * quad_form(joint_precision,
                               shift[joint] + stretch[joint] .* coefficient[joint] - joint_mean);
  }
}
