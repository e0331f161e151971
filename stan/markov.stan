// A Markov chain with Dirichlet rows, observed with gaps.
// Version: 2
//
// A Dirichlet row is a set of gamma variables over their sum, so the sampler moves their logs.
// The log of a Gamma(a) variable with a < 1 has too long a tail for that. It is written as
// log Gamma(a + 1) - Exponential(1) / a, whose two parts are easy to sample however small a is.
functions {
  /**
   * The log of each free cell's gamma variable, from its two parts.
   */
  vector log_weights(vector log_gamma, vector exponential, data array[] int small,
                     data vector concentration) {
    vector[rows(log_gamma)] log_weight = log_gamma;
    log_weight[small] = log_gamma[small] - exponential ./ concentration[small];
    return log_weight;
  }

  /**
   * The transition matrix: each row's weights over their sum.
   */
  matrix transition_matrix(vector log_weight, data array[] int row_start,
                           data array[] int cell_column, data matrix certain) {
    matrix[rows(certain), rows(certain)] transition = certain;
    for (i in 1 : rows(certain)) {
      int first = row_start[i] + 1;
      int last = row_start[i + 1];
      if (last >= first) {
        transition[i, cell_column[first : last]] = softmax(log_weight[first : last])';
      }
    }
    return transition;
  }

  /**
   * The powers that the gaps need. The first is the matrix itself, and number m + 1 is the
   * product of numbers left[m] and right[m].
   */
  array[] matrix matrix_powers(matrix transition, data array[] int left, data array[] int right) {
    array[size(left) + 1] matrix[rows(transition), rows(transition)] power;
    power[1] = transition;
    for (m in 1 : size(left)) {
      power[m + 1] = power[left[m]] * power[right[m]];
    }
    return power;
  }
}
data {
  int<lower=2> K; // states
  // A cell is free if its move is allowed, and is not the only one in its row.
  int<lower=1> N_cells;
  array[K + 1] int<lower=0, upper=N_cells> row_start; // the free cells before each row
  array[N_cells] int<lower=1, upper=K> cell_column;
  vector<lower=0>[N_cells] concentration; // the prior's, plus the moves seen one step apart
  matrix[K, K] certain; // 1 for a row's only allowed move, else 0
  int<lower=0> N_small;
  array[N_small] int<lower=1, upper=N_cells> small; // the cells whose concentration is under 1

  int<lower=0> N_products;
  array[N_products] int<lower=1, upper=N_products> left;
  array[N_products] int<lower=1, upper=N_products> right;

  // The distinct moves that were seen across a gap.
  int<lower=0> N;
  array[N] int<lower=1, upper=N_products + 1> move_power;
  array[N] int<lower=1, upper=K> move_from;
  array[N] int<lower=1, upper=K> move_to;
  vector<lower=0>[N] move_count;
}
transformed data {
  vector[N_cells] gamma_shape = concentration;
  gamma_shape[small] = concentration[small] + 1;
}
parameters {
  vector[N_cells] log_gamma;
  vector[N_small] log_exponential;
}
model {
  vector[N_small] exponential = exp(log_exponential);
  target += dot_product(gamma_shape, log_gamma) - sum(exp(log_gamma));
  target += sum(log_exponential) - sum(exponential);

  if (N > 0) {
    vector[N_cells] log_weight = log_weights(log_gamma, exponential, small, concentration);
    array[N_products + 1] matrix[K, K] power = matrix_powers(
      transition_matrix(log_weight, row_start, cell_column, certain), left, right);
    vector[N] probability;
    for (n in 1 : N) {
      probability[n] = power[move_power[n], move_from[n], move_to[n]];
    }
    target += dot_product(move_count, log(probability));
  }
}
generated quantities {
  // The log probability of each free cell, row by row. A rare move's own would underflow.
  vector[N_cells] log_transition = log_weights(log_gamma, exp(log_exponential), small, concentration);
  for (i in 1 : K) {
    if (row_start[i + 1] > row_start[i]) {
      int first = row_start[i] + 1;
      int last = row_start[i + 1];
      log_transition[first : last] = log_softmax(log_transition[first : last]);
    }
  }
}
