# partykit and model4you.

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

# model4you evaluates the model's call again in every node, and hides any error. The formula must
# therefore stand in the call itself, not behind a variable.
base_model <- function(data, formula, model) {
  eval(as.call(list(as.name(model), str2lang(formula), data = quote(data))))
}

# The paper's rule: a fit counts only if each arm that occurs has more than `size` rows.
arm_rule <- function(treatment, size) {
  function(model, data, subset) {
    values <- data[subset, treatment]
    all(table(if (is.factor(values)) values else values > 0) > size)
  }
}

model_control <- function(control, formula, min_size_group) {
  control <- do.call(partykit::ctree_control, control)
  if (!is.null(min_size_group)) {
    control$converged <- arm_rule(all.vars(str2lang(formula)[[3]])[1], min_size_group)
  }
  control
}

calls$pmtree <- function(data, formula, zformula, model = "lm", control = list(), seed = 1) {
  need("partykit", "libcoin", "model4you")
  control <- model_control(control, formula, NULL)
  set.seed(seed)
  tree <- model4you::pmtree(base_model(data, formula, model), data, as.formula(zformula), control)
  list(leaves = tree$fitted[["(fitted)"]], tests = node_tests(tree), coefficients = coef(tree))
}

grow_pmforest <- function(data, formula, zformula, settings, model = "lm", control = list(),
                          min_size_group = NULL) {
  defaults <- list(testtype = "Univariate", mincriterion = 0, saveinfo = FALSE, lookahead = TRUE)
  settings$control <- model_control(modifyList(defaults, control), formula, min_size_group)
  fit <- base_model(data, formula, model)
  forest <- do.call(model4you::pmforest, c(list(fit, data, as.formula(zformula)), settings))
  if (all(vapply(forest$nodes, partykit::is.terminal, NA))) stop("no tree of the pmforest has split")
  forest
}

personalised <- function(forest, ...) {
  coefficients <- model4you::pmodel(forest, ..., return_attr = NULL)
  list(values = unclass(coefficients), names = colnames(coefficients))
}

calls$pmforest <- function(newdata, seed, out_of_bag = TRUE, ...) {
  need("partykit", "libcoin", "model4you")
  set.seed(seed)
  forest <- grow_pmforest(...)
  c(samples_and_leaves(forest), list(
    new = personalised(forest, newdata = newdata),
    out_of_bag = if (out_of_bag) personalised(forest)
  ))
}
