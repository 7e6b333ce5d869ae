# The base models, and model4you.

# model4you evaluates the model's call again in every node, and hides any error. The formula must
# therefore stand in the call itself, not behind a variable.
base_model <- function(data, formula, model, arguments = list()) {
  if (!is.null(arguments$family)) {
    arguments$family <- as.call(c(as.name(arguments$family), link = arguments$link))
    arguments$link <- NULL
  }
  eval(as.call(c(as.name(model), str2lang(formula), data = quote(data), arguments)))
}

calls$fit_model <- function(data, formula, model, arguments) {
  need("survival", "MASS")
  if (model == "polr") arguments <- c(arguments, Hess = TRUE, list(control = list(reltol = 1e-15)))
  if (model == "glm") arguments$control <- list(epsilon = 1e-14, maxit = 100)
  if (model == "coxph") arguments$robust <- FALSE
  fit <- base_model(data, formula, model, arguments)
  names <- names(coef(fit))
  list(names = names, values = coef(fit), errors = sqrt(diag(vcov(fit)))[seq_along(names)])
}

calls$cox_survival <- function(data, formula, newdata, times) {
  need("survival")
  summary(survfit(base_model(data, formula, "coxph", list(model = TRUE)), newdata), times = times)$surv
}

need_model4you <- function() need("survival", "MASS", "partykit", "libcoin", "model4you")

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

calls$pmtree <- function(data, formula, zformula, model = "lm", arguments = list(),
                         control = list(), seed = 1) {
  need_model4you()
  fit <- base_model(data, formula, model, arguments)
  set.seed(seed)
  tree <- model4you::pmtree(fit, data, as.formula(zformula), model_control(control, formula, NULL))
  list(leaves = tree$fitted[["(fitted)"]], tests = node_tests(tree), coefficients = coef(tree))
}

require_splits <- function(forest) {
  if (all(vapply(forest$nodes, partykit::is.terminal, NA))) stop("no tree of the forest has split")
  forest
}

grow_pmforest <- function(data, formula, zformula, settings, model = "lm", arguments = list(),
                          control = list(), min_size_group = NULL) {
  defaults <- list(testtype = "Univariate", mincriterion = 0, saveinfo = FALSE, lookahead = TRUE)
  settings$control <- model_control(modifyList(defaults, control), formula, min_size_group)
  fit <- base_model(data, formula, model, arguments)
  require_splits(do.call(model4you::pmforest, c(list(fit, data, as.formula(zformula)), settings)))
}

personalised <- function(forest, ..., precise = TRUE) {
  model <- forest$info$model
  # At its default, polr's optimiser stops up to 1e-3 short.
  if (precise && inherits(model, "polr")) model$call$control <- list(reltol = 1e-15, maxit = 1000)
  coefficients <- model4you::pmodel(forest, model, ..., return_attr = NULL)
  names <- names(coef(forest$info$model))
  list(values = matrix(coefficients, ncol = length(names)), names = names)
}

calls$pmforest <- function(newdata, seed, out_of_bag = TRUE, ...) {
  need_model4you()
  set.seed(seed)
  forest <- grow_pmforest(...)
  c(samples_and_leaves(forest), list(
    new = personalised(forest, newdata = newdata),
    out_of_bag = if (out_of_bag) personalised(forest)
  ))
}

calls$pmforest_over_seeds <- function(newdata, seeds, ...) {
  need_model4you()
  arguments <- list(...)
  over_seeds(seeds, function() {
    list(effects = personalised(do.call(grow_pmforest, arguments), newdata = newdata)$values[, 2])
  })
}

calls$pmforest_varimp <- function(seed, importance, ...) {
  need_model4you()
  set.seed(seed)
  as.list(do.call(partykit::varimp, c(list(grow_pmforest(...)), importance)))
}

# pmtest looks for the data and the forest's arguments from the global environment.
calls$pmtest <- function(data, formula, zformula, ntree, B, seed) {
  need_model4you()
  assign("pmtest_data", data, globalenv())
  on.exit(rm("pmtest_data", envir = globalenv()))
  set.seed(seed)
  fit <- eval(bquote(lm(.(str2lang(formula)), data = pmtest_data)), globalenv())
  forest <- eval(bquote(pmforest(.(fit), pmtest_data, .(str2lang(zformula)), ntree = .(ntree))))
  model4you::pmtest(forest, model4you::pmodel(forest, fun = identity), B = B)$objfun$diff
}
