// A Markov process in continuous time, seen at visits, with covariates on its rates.
// Version: 1
//
// Each interval adds the log chance of what was seen at its end, given all that was seen before.
// A state whose entry times are known cannot be entered unseen, so those moves are left out
// between visits, and an entry at an interval's end has a density in place of a chance.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan
  #include functions/regression.stan
  #include functions/moves.stan

  /**
   * The row vector start * exp(Q), by uniformisation (Jensen, 1953). With c the fastest way out of
   * any state, exp(Q) = exp(-c) exp(Q + cI), whose series has no negative term.
   *
   * @param flow each move's rate times the gap
   * @param unseen the moves that can happen between visits
   * @param least_terms enough for the longest path between two states
   */
  row_vector advance(row_vector start, row_vector flow, data array[] int from, data array[] int to,
                     data array[] int unseen, int least_terms) {
    int K = cols(start);
    row_vector[K] leaving = zeros_row_vector(K);
    for (m in 1 : cols(flow)) {
      leaving[from[m]] += flow[m];
    }
    real fastest = max(leaving);
    if (!(fastest < 40)) {
      matrix[K, K] Q = diag_matrix(-leaving');
      for (m in unseen) {
        Q[from[m], to[m]] = flow[m];
      }
      return start * matrix_exp(Q);
    }
    real needed = fastest + 5.5 * sqrt(fastest) + least_terms;
    int terms = 0;
    while (terms < needed) {
      terms += 1;
    }
    row_vector[K] staying = fastest - leaving;
    row_vector[K] total = start;
    row_vector[K] moved;
    for (k in 1 : terms) { // Horner's rule
      for (i in 1 : K) {
        moved[i] = total[i] * staying[i];
      }
      for (m in unseen) {
        moved[to[m]] = fma(total[from[m]], flow[m], moved[to[m]]);
      }
      for (i in 1 : K) {
        total[i] = fma(moved[i], inv(terms + 1 - k), start[i]);
      }
    }
    return total * exp(-fastest);
  }

  /**
   * Turn the free numbers of the `linked` rates into their logs at the covariates' centre, and
   * return the log Jacobian too.
   *
   * The data fix a move's average rate whatever the effects are, so that is what the sampler
   * moves. It is spread * log1p_exp(free), since a rate that may be near zero has a long tail in
   * logs. The average is over some `typical` covariates, in proportion to their `exposure`.
   */
  tuple(vector, real) with_log_rates(vector coefficient, data array[] int linked,
                                     data vector spread, data matrix typical,
                                     data matrix exposure, data array[] int effect_place,
                                     data matrix loading) {
    vector[rows(coefficient)] filled = coefficient;
    vector[size(linked)] log_average = log(log1p_exp(coefficient[linked]));
    filled[linked] = zeros_vector(size(linked));
    row_vector[cols(loading)] relative = columns_dot_product(
      exposure, exp(move_predictors(filled, typical, effect_place, loading)));
    filled[linked] = log(spread) + log_average - log(relative[linked]');
    return (filled, sum(log_inv_logit(coefficient[linked]) - log_average));
  }
}
data {
  int<lower=2> K; // states
  int<lower=1> M; // moves
  array[M] int<lower=1, upper=K> from;
  array[M] int<lower=1, upper=K> to;
  int<lower=0, upper=M> N_unseen;
  array[N_unseen] int<lower=1, upper=M> unseen;
  int<lower=1> least_terms;

  // The covariates, as move_predictors describes them.
  int<lower=1> N_patterns;
  int<lower=0> N_columns;
  int<lower=0> N_groups;
  matrix[N_patterns, N_columns] X;
  array[N_columns * N_groups] int<lower=1> effect_place;
  matrix[N_groups, M] loading;

  // What can be seen: each state, then each set of states that a label may stand for.
  int<lower=K> N_labels;
  matrix<lower=0, upper=1>[N_labels, K] possible;
  int<lower=0> N; // intervals
  array[N] int<lower=0, upper=K> origin; // 0 if the interval before ended in a set of states
  array[N] int<lower=1, upper=N_labels> label;
  array[N] int<lower=0, upper=1> entry; // whether the state was entered just at the end
  array[N] int<lower=1, upper=N_patterns> pattern;
  vector<lower=0>[N] gap;
  vector<lower=0>[N] weight;

  // The coefficients are the log rates at the centre, the effects, and each smooth's log sd.
  int<lower=M> P;
  int<lower=0> N_effects;
  // The priors and bounds. A fixed coefficient has no free place, and low = high = its value.
  array[P] int<lower=0, upper=P> free_place;
  array[P] real low;
  array[P] real high;
  array[P] int<lower=0, upper=5> family;
  array[P, 4] real arguments;
  vector[P] shift;
  vector[P] stretch;
  array[P] int<lower=0, upper=1> on_exp;

  // Each penalised coefficient, the log sd of its smooth, and about how much the data tell of it.
  int<lower=0> N_penalised;
  array[N_penalised] int<lower=1, upper=P> penalised;
  array[N_penalised] int<lower=1, upper=P> penalised_sd;
  vector<lower=0>[N_penalised] information;

  // The rates that have no bounds, as with_log_rates describes them.
  int<lower=0, upper=M> N_linked;
  array[N_linked] int<lower=1, upper=M> linked;
  vector<lower=0>[N_linked] spread;
  int<lower=1> N_typical;
  matrix[N_typical, N_columns] typical;
  matrix<lower=0>[N_typical, M] exposure;
}
parameters {
  vector[max(free_place)] free;
}
model {
  vector[P] coefficient;
  real log_density;
  (coefficient, log_density) = regression_coefficients(free, free_place, low, high, 0, penalised,
                                                       penalised_sd, information);
  target += log_density;
  (coefficient, log_density) = with_log_rates(coefficient, linked, spread, typical, exposure,
                                              effect_place, loading);
  target += log_density;
  own_priors_lp(coefficient, free_place, family, arguments, shift, stretch, on_exp);

  matrix[N_patterns, M] rate = exp(move_predictors(coefficient, X, effect_place, loading));
  vector[N] chance;
  row_vector[K] reached;
  for (n in 1 : N) {
    if (origin[n] == 0) {
      reached = advance(reached .* possible[label[n - 1]] / chance[n - 1], rate[pattern[n]] * gap[n],
                        from, to, unseen, least_terms);
    } else if (n == 1 || origin[n] != origin[n - 1] || pattern[n] != pattern[n - 1]
               || gap[n] != gap[n - 1]) {
      reached = advance(possible[origin[n]], rate[pattern[n]] * gap[n], from, to, unseen,
                        least_terms);
    }
    if (entry[n]) {
      chance[n] = 0;
      for (m in 1 : M) {
        if (to[m] == label[n]) {
          chance[n] += reached[from[m]] * rate[pattern[n], m];
        }
      }
    } else {
      chance[n] = label[n] <= K ? reached[label[n]] : dot_product(reached, possible[label[n]]);
    }
  }
  target += dot_product(weight, log(chance));
}
generated quantities {
  vector[M] baseline;
  vector[N_effects] effect;
  vector[P - M - N_effects] log_smooth_sd;
  {
    vector[P] coefficient = regression_coefficients(free, free_place, low, high, 0, penalised,
                                                    penalised_sd, information).1;
    baseline = head(with_log_rates(coefficient, linked, spread, typical, exposure, effect_place,
                                   loading).1, M);
    effect = coefficient[(M + 1) : (M + N_effects)];
    log_smooth_sd = tail(coefficient, P - M - N_effects);
  }
}
