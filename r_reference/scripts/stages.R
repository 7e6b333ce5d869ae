# What a fitted object did at each stage, as plain numbers.

N_TARGETS <- 12
PREDICTION_SEED <- 1

kind_of <- function(fit) {
  kinds <- c(pmforest = "pmforest", pmtree = "pmtree", traforest = "traforest",
             trafotree = "trafotree", cforest = "cforest", constparty = "ctree")
  unname(kinds[intersect(names(kinds), class(fit))][1])
}

is_forest <- function(fit) inherits(fit, "cforest")

covariate_names <- function(fit) {
  if (!is_forest(fit)) return(names(fit$data)[environment(fit$update)$d$variables$z > 0])
  variables <- as.list(attr(fit$predictf, "variables"))[-1]
  found <- vapply(variables, function(v) if (is.name(v)) as.character(v) else deparse1(v), "")
  intersect(names(fit$data), found)
}

# Depth first, as partykit numbers nodes. `sides` gives the child of each of a factor's levels.
flat_tree <- function(node, covariates) {
  split <- .subset2(node, "split")
  if (is.null(split)) return(list(numbers = c(0, 0, 0, 0), sides = ""))
  kids <- lapply(.subset2(node, "kids"), flat_tree, covariates)
  if (length(kids) > 2) stop("multiway splits are not supported")
  own <- c(covariates[split$varid], length(kids[[1]]$sides) + 1, split$breaks %or% NA, split$prob[1] %or% NA)
  sides <- if (is.null(split$breaks)) paste(ifelse(is.na(split$index), 0, split$index), collapse = "") else ""
  list(numbers = c(own, kids[[1]]$numbers, kids[[2]]$numbers), sides = c(sides, kids[[1]]$sides, kids[[2]]$sides))
}

counts_as_text <- function(samples, rows) vapply(samples, function(counts) intToUtf8(48 + counts[rows]), "")

tree_parts <- function(fit, rows) {
  covariates <- covariate_names(fit)
  roots <- if (is_forest(fit)) fit$nodes else list(fit$node)
  flat <- lapply(roots, flat_tree, match(names(fit$data), covariates))
  list(
    sizes = vapply(flat, function(tree) length(tree$sides), 0), numbers = unlist(lapply(flat, `[[`, "numbers")),
    sides = unlist(lapply(flat, `[[`, "sides")), levels = unname(lapply(fit$data[covariates], levels)),
    inbag = if (is_forest(fit)) counts_as_text(fit$weights, rows),
    held_back = if (!is.null(fit$honest_weights)) counts_as_text(fit$honest_weights, rows),
    leaves = if (!is_forest(fit)) fit$fitted[["(fitted)"]][rows]
  )
}

refitted <- function(model, data, ...) {
  call <- as.list(getCall(model))
  call[c("subset", "data")] <- NULL
  call$formula <- formula(model)
  eval(as.call(modifyList(call, list(data = data, ...))), environment(formula(model)))
}

without_intercept <- function(matrix) matrix[, colnames(matrix) != "(Intercept)", drop = FALSE]

base_parts <- function(fit) {
  if (!is.null(fit$info$model)) {
    model <- refitted(fit$info$model, fit$data)
    return(list(design = without_intercept(model.matrix(model)), coefficients = coef(model)))
  }
  if (is.null(fit$mltobj)) return(list())
  shift <- fit$model$bases$shifting
  design <- if (!is.null(shift)) model.matrix(shift, data = fit$data) * (1 - 2 * environment(shift)$negative)
  list(design = design, coefficients = coef(fit$mltobj$object))
}

case_weights <- function(fit) if (!is_forest(fit)) fit$fitted[["(weights)"]]

root_scores <- function(fit) {
  weights <- case_weights(fit)
  if (is.null(weights) || all(weights == 1)) weights <- integer(0)
  found <- fit$trafo(seq_len(nrow(fit$data)), weights = weights, info = NULL, estfun = TRUE)
  if (is.null(found$estfun)) stop("the base model fails on all rows, so R's trees cannot split")
  as.matrix(found$estfun) / if (length(weights) && !isTRUE(found$unweighted)) weights else 1
}

# The targets are rows of the model frame, whose columns are already transformed.
for_model_frames <- function(fit) {
  sum <- Reduce(function(a, b) call("+", a, b), lapply(covariate_names(fit), as.name))
  fit$predictf <- terms(as.formula(call("~", sum)))
  fit
}

weighted_coefficients <- function(fit, weights, precise) {
  if (inherits(fit, "traforest")) {
    arguments <- c(fit$mltargs, list(data = fit$data), if (precise) list(optim = precise_optimiser()))
    return(coef(do.call(mlt::mlt, c(arguments, list(weights = weights)))))
  }
  extra <- if (precise) list(control = list(reltol = 1e-15, maxit = 1000))
  coef(do.call(refitted, c(list(fit$info$model, fit$data[weights > 0, ], weights = weights[weights > 0]), extra)))
}

forest_predictions <- function(fit, targets) {
  fit <- for_model_frames(fit)
  new <- fit$data[targets, covariate_names(fit), drop = FALSE]
  seeded <- function(expression) {
    set.seed(PREDICTION_SEED, "Mersenne-Twister", "Inversion", "Rejection") # whatever the script chose
    expression
  }
  weights <- seeded(partykit::predict.cforest(fit, newdata = new, type = "weights"))
  by_weights <- function(precise) t(matrix(apply(weights, 2, weighted_coefficients, fit = fit, precise = precise), ncol = length(targets)))
  effects <- seeded(switch(kind_of(fit),
    cforest = predictions(fit, fit$fitted[["(response)"]], newdata = new),
    traforest = do.call(rbind, predict(fit, newdata = new, type = "coef")),
    # pmodel overwrites a column named w.
    pmforest = if ("w" %in% names(fit$data)) by_weights(FALSE) else personalised(fit, newdata = new, precise = FALSE)$values
  ))
  stops_early <- inherits(fit, "traforest") || inherits(fit$info$model, "polr")
  list(weights = weights, effects = as.matrix(effects), precise = if (stops_early) by_weights(TRUE))
}

tree_predictions <- function(fit) {
  leaves <- fit$fitted[["(fitted)"]]
  ids <- partykit::nodeids(fit, terminal = TRUE)
  effects <- switch(kind_of(fit),
    ctree = as.matrix(predictions(fit, fit$fitted[["(response)"]]))[match(ids, leaves), ],
    trafotree = coef(fit),
    pmtree = do.call(rbind, lapply(ids, function(id) {
      coef(refitted(fit$info$model, fit$data[leaves == id, ]))
    }))
  )
  list(effects = matrix(effects, length(ids)))
}

# R keeps rows of weight zero in its data, though they play no part.
tree_stages <- function(fit) {
  # Predictions on forked workers would draw from other streams.
  fit$info$control$applyfun <- lapply
  rows <- which(fit$fitted[["(weights)"]] %or% rep(1, nrow(fit$data)) > 0)
  targets <- unique(round(seq(1, length(rows), length.out = N_TARGETS)))
  covariates <- droplevels(fit$data[rows, covariate_names(fit), drop = FALSE])
  stages <- c(
    base_parts(fit), if (is_forest(fit)) forest_predictions(fit, rows[targets]) else tree_predictions(fit),
    list(scores = root_scores(fit), trees = tree_parts(fit, rows), rows = rows, targets = targets)
  )
  for (name in c("design", "scores", "weights")) stages[[name]] <- stages[[name]][rows, , drop = FALSE]
  c(stages, list(covariates = vapply(covariates, as.double, double(length(rows)))))
}

# One run of RFA 0.2.
rfa_02_run <- function(fit) {
  list(
    yres = fit$data$yres, xres = fit$data$xres,
    ate = coef(fit$fit)[["xres"]], std_error = fit$fit$std.error[["xres"]]
  )
}

# `run` calls RFA, and `first` is a result that it gave. Version 0.1 returns no residuals.
rfa_stages <- function(first, run, arguments, seeds) {
  is_old <- is.null(first$fit)
  figures <- function(fit) if (is_old) list(ate = unname(fit$ate), std_error = sd(fit$bootate)) else rfa_02_run(fit)
  runs <- c(list(figures(first)), lapply(seeds, function(seed) {
    set.seed(seed)
    figures(run())
  }))
  stages <- lapply(setNames(nm = names(runs[[1]])), function(name) do.call(rbind, lapply(runs, `[[`, name)))
  if (is_old) {
    frame <- droplevels(model.frame(arguments$formula, arguments$data))
    return(c(stages, list(rows = rownames(frame), design = data.matrix(frame[-(1:2)]))))
  }
  covariates <- arguments$covariates
  c(stages, list(
    rows = rownames(first$covmat), demeaned = first$covmat,
    design = if (is.null(covariates)) first$covmat else without_intercept(model.matrix(covariates, arguments$data[rownames(first$covmat), , drop = FALSE])),
    targets = cbind(first$data$yres + first$yrf$predictions, first$data$xres + first$xrf$predictions)
  ))
}
