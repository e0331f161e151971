/**
 * The linear predictor of each move (columns) at each pattern of covariates (rows).
 *
 * The coefficients begin with each move's baseline. An effect belongs to a column of X and to a
 * group of moves, and `loading` says how much of each group's effect each move takes.
 *
 * @param effect_place each effect's place among the coefficients, column of X by column within
 *   each group; one past their end where a column has no effect on a group
 */
matrix move_predictors(vector coefficient, data matrix X, data array[] int effect_place,
                       data matrix loading) {
  matrix[rows(X), cols(loading)] predictor = rep_matrix(head(coefficient, cols(loading))', rows(X));
  if (cols(X) > 0) {
    predictor += X * to_matrix(append_row(coefficient, 0)[effect_place], cols(X), rows(loading))
                 * loading;
  }
  return predictor;
}
