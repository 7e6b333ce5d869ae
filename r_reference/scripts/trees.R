# partykit.

node_tests <- function(tree) {
  lapply(partykit::nodeids(tree), function(id) {
    tests <- partykit::nodeapply(tree, id, partykit::info_node)[[1]]$criterion
    if (!is.null(tests)) {
      list(names = colnames(tests), statistic = tests["statistic", ], p = tests["p.value", ])
    }
  })
}

predictions <- function(fit, response, ...) {
  predict(fit, type = if (is.factor(response)) "prob" else "response", ...)
}

calls$ctree <- function(data, formula, seed = 1, weights = NULL, control = list()) {
  need("partykit", "libcoin")
  arguments <- list(as.formula(formula), data, control = do.call(partykit::ctree_control, control))
  arguments$weights <- weights
  set.seed(seed)
  tree <- do.call(partykit::ctree, arguments)
  list(
    leaves = tree$fitted[["(fitted)"]], tests = node_tests(tree),
    predictions = predictions(tree, tree$fitted[["(response)"]])
  )
}

samples_and_leaves <- function(forest) {
  list(inbag = simplify2array(forest$weights), leaves = simplify2array(predict(forest, type = "node")))
}

grow_cforest <- function(data, formula, settings) {
  do.call(partykit::cforest, c(list(as.formula(formula), data), settings))
}

# The order of the parts matters: with missing values, each of them draws random numbers.
calls$cforest <- function(data, formula, newdata, seed, settings) {
  need("partykit", "libcoin")
  set.seed(seed)
  forest <- grow_cforest(data, formula, settings)
  response <- forest$fitted[["(response)"]]
  c(samples_and_leaves(forest), list(
    new = predictions(forest, response, newdata = newdata),
    out_of_bag = predictions(forest, response, OOB = TRUE),
    weights = predict(forest, newdata = newdata, type = "weights")
  ))
}

calls$cforest_over_seeds <- function(data, formula, newdata, seeds, settings) {
  need("partykit", "libcoin")
  over_seeds(seeds, function() {
    list(new = predict(grow_cforest(data, formula, settings), newdata = newdata))
  })
}

calls$cforest_varimp <- function(data, formula, seed, settings, importance) {
  need("partykit", "libcoin")
  set.seed(seed)
  as.list(do.call(partykit::varimp, c(list(grow_cforest(data, formula, settings)), importance)))
}
