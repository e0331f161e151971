// A Markov chain whose odds of moving depend on covariates, observed with gaps.
// Version: 1
//
// Each row of the matrix is the softmax of its moves' linear predictors. At the covariates' centre
// the rows have the Dirichlet prior of markov.stan. One baseline in each row is fixed at zero.
functions {
  #include functions/bounds.stan
  #include functions/priors.stan
  #include functions/regression.stan
  #include functions/moves.stan

  /**
   * The free numbers, with those of the rare moves turned into log odds, and the log Jacobian.
   *
   * Under a concentration a < 1, the log odds of a move that was never seen have a left tail that
   * is 1 / a long, and a sharp edge on the right. This map makes both sides about 1 wide.
   */
  tuple(vector, real) with_long_tails(vector free, data array[] int rare, data vector a,
                                      data vector edge) {
    vector[rows(free)] mapped = free;
    vector[size(rare)] z = free[rare];
    mapped[rare] = edge - log1p_exp(-z) ./ a + log1p_exp(z + log(a));
    return (mapped, sum(log(inv_logit(-z) ./ a + inv_logit(z + log(a)))));
  }
}
data {
  int<lower=2> K; // states
  int<lower=1> M; // the moves that are allowed, stays among them
  array[M] int<lower=1, upper=K> from;
  array[M] int<lower=1, upper=K> to;

  // The covariates, as move_predictors describes them.
  int<lower=1> N_patterns;
  int<lower=0> N_columns;
  int<lower=0> N_groups;
  matrix[N_patterns, N_columns] X;
  array[N_columns * N_groups] int<lower=1> effect_place;
  matrix[N_groups, M] loading;

  // The moves that were seen one step apart. The first pattern is the centre, and its counts are
  // the prior's concentrations.
  matrix<lower=0>[N_patterns, M] counts;

  // The other intervals.
  int<lower=0> N;
  array[N] int<lower=0, upper=K> origin; // 0 if the interval before ended without a state
  array[N] int<lower=1, upper=K + 1> label; // K + 1 if no state was seen at the end
  array[N] int<lower=1, upper=N_patterns> pattern;
  array[N] int<lower=1> gap;
  vector<lower=0>[N] weight;

  // The coefficients are the log odds at the centre, the effects, and each smooth's log sd.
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

  int<lower=0> N_rare;
  array[N_rare] int<lower=1, upper=P> rare; // places among the free numbers
  vector<lower=0, upper=1>[N_rare] rare_concentration;
  vector[N_rare] rare_edge;
}
transformed data {
  matrix[M, K] leaves = identity_matrix(K)[from];
  vector[N_patterns * M] move_counts = to_vector(counts);
  vector[N_patterns * K] row_counts = to_vector(counts * leaves);
}
parameters {
  vector[max(free_place)] free;
}
model {
  tuple(vector[rows(free)], real) mapped = with_long_tails(free, rare, rare_concentration, rare_edge);
  vector[P] coefficient;
  real log_density;
  (coefficient, log_density) = regression_coefficients(mapped.1, free_place, low, high, 0, penalised,
                                                       penalised_sd, information);
  target += mapped.2 + log_density;
  own_priors_lp(coefficient, free_place, family, arguments, shift, stretch, on_exp);

  matrix[N_patterns, M] log_odds = move_predictors(coefficient, X, effect_place, loading);
  matrix[N_patterns, M] odds = exp(log_odds);
  matrix[N_patterns, K] totals = odds * leaves;
  target += dot_product(move_counts, to_vector(log_odds))
            - dot_product(row_counts, log(to_vector(totals)));

  vector[N] chance;
  matrix[K, K] transition = rep_matrix(0, K, K);
  row_vector[K] reached;
  for (n in 1 : N) {
    int steps = gap[n];
    int same_pattern = n > 1 && pattern[n] == pattern[n - 1];
    if (!same_pattern) {
      for (m in 1 : M) {
        transition[from[m], to[m]] = odds[pattern[n], m] / totals[pattern[n], from[m]];
      }
    }
    if (same_pattern && origin[n] > 0 && origin[n] == origin[n - 1] && gap[n] >= gap[n - 1]) {
      steps -= gap[n - 1];
    } else if (origin[n] > 0) {
      reached = transition[origin[n]];
      steps -= 1;
    }
    if (steps > 4 * K) {
      reached *= matrix_power(transition, steps);
    } else {
      for (step in 1 : steps) {
        reached *= transition;
      }
    }
    chance[n] = label[n] <= K ? reached[label[n]] : 1;
  }
  target += dot_product(weight, log(chance));
}
generated quantities {
  vector[M] baseline;
  vector[N_effects] effect;
  vector[P - M - N_effects] log_smooth_sd;
  {
    vector[rows(free)] mapped = with_long_tails(free, rare, rare_concentration, rare_edge).1;
    vector[P] coefficient = regression_coefficients(mapped, free_place, low, high, 0, penalised,
                                                    penalised_sd, information).1;
    baseline = head(coefficient, M);
    effect = coefficient[(M + 1) : (M + N_effects)];
    log_smooth_sd = tail(coefficient, P - M - N_effects);
  }
}
