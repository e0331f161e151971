// A Markov chain with Dirichlet rows, observed with gaps.
// Version: 1
//
// A Dirichlet row is a set of gamma variables over their sum, so the sampler moves their logs.
// The log of a Gamma(a) variable with a < 1 has too long a tail for that. It is written as
// log Gamma(a + 1) - Exponential(1) / a, whose two parts are both tame, however small a is.
data {
  int<lower=2> K;
  int<lower=1> C; // cells that are free: allowed, and not alone in their row
  array[K + 1] int<lower=0, upper=C> row_start; // row i has cells row_start[i] + 1 : row_start[i + 1]
  array[C] int<lower=1, upper=K> cell_column;
  vector<lower=0>[C] concentration; // the prior's, plus the moves seen one step apart
  matrix[K, K] certain; // 1 for a row's only allowed move, else 0
  int<lower=0> S;
  array[S] int<lower=1, upper=C> small; // cells whose concentration is under 1

  // Power 1 is the transition matrix; power m + 1 is power left[m] times power right[m].
  int<lower=0> M;
  array[M] int<lower=1, upper=M> left;
  array[M] int<lower=1, upper=M> right;

  // Moves seen across a gap.
  int<lower=0> N;
  array[N] int<lower=1, upper=M + 1> move_power;
  array[N] int<lower=1, upper=K> move_from;
  array[N] int<lower=1, upper=K> move_to;
  vector<lower=0>[N] move_count;
}
transformed data {
  vector[C] boosted = concentration;
  boosted[small] = concentration[small] + 1;
  vector[S] small_concentration = concentration[small];
}
parameters {
  vector[C] log_gamma;
  vector[S] log_exponential;
}
model {
  vector[S] exponential = exp(log_exponential);
  target += dot_product(boosted, log_gamma) - sum(exp(log_gamma));
  target += sum(log_exponential) - sum(exponential);

  if (N > 0) {
    vector[C] log_weight = log_gamma;
    log_weight[small] = log_gamma[small] - exponential ./ small_concentration;
    array[M + 1] matrix[K, K] power;
    power[1] = certain;
    for (i in 1 : K) {
      int first = row_start[i] + 1;
      int last = row_start[i + 1];
      if (last >= first) {
        power[1, i, cell_column[first : last]] = softmax(log_weight[first : last])';
      }
    }
    for (m in 1 : M) {
      power[m + 1] = power[left[m]] * power[right[m]];
    }
    vector[N] chance;
    for (n in 1 : N) {
      chance[n] = power[move_power[n], move_from[n], move_to[n]];
    }
    target += dot_product(move_count, log(chance));
  }
}
