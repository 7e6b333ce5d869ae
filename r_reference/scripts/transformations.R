# tram and trtf.

need_trtf <- function() need("survival", "partykit", "libcoin", "tram", "mlt", "trtf")

# Far tighter than mlt's default, which leaves errors of 1e-3.
precise_optimiser <- function() {
  list(function(theta, f, g, ui, ci) {
    alabama::auglag(theta, f, g,
      hin = function(par) ui %*% par - ci, hin.jac = function(par) ui,
      control.outer = list(trace = FALSE, eps = 1e-10, kkt2.check = FALSE),
      control.optim = list(reltol = 1e-15, maxit = 5000)
    )[c("par", "convergence", "value")]
  })
}

calls$fit_tram <- function(data, formula, model, arguments, newdata, q) {
  need_trtf()
  fit <- mlt::as.mlt(base_model(data, formula, model, c(arguments, list(optim = precise_optimiser()))))
  if (is.character(q)) q <- ordered(q, levels(data[[all.vars(str2lang(formula))[1]]]))
  curves <- lapply(setNames(nm = c("distribution", "density")), function(type) {
    predict(fit, newdata = newdata, q = q, type = type)
  })
  c(list(names = names(coef(fit)), values = coef(fit), log_likelihood = c(logLik(fit))), curves)
}

# trtf wants "outcome | regressors ~ covariates", and takes an offset only as an argument for mlt.
trtf_arguments <- function(data, formula, zformula, model, arguments = list(), offset = NULL) {
  parts <- str2lang(formula)
  left <- if (identical(parts[[3]], 1)) parts[[2]] else call("|", parts[[2]], parts[[3]])
  list(
    mlt::as.mlt(base_model(data, formula, model, arguments)),
    formula = as.formula(call("~", left, str2lang(zformula)[[2]])), data = data,
    mltargs = if (is.null(offset)) list() else list(offset = offset)
  )
}

calls$trafotree <- function(settings, newdata, q, ...) {
  need_trtf()
  arguments <- c(trtf_arguments(...), settings)
  arguments$mltargs$optim <- precise_optimiser()
  tree <- do.call(trtf::trafotree, arguments)
  # mlt looks a response up by its name, also if that is a call such as Surv(time, status).
  response <- variable.names(arguments[[1]])[1]
  newdata[[response]] <- eval(str2lang(response), newdata)
  list(
    leaves = tree$fitted[["(fitted)"]], coefficients = coef(tree), names = colnames(coef(tree)),
    log_likelihood = c(logLik(tree)), new_log_likelihood = c(logLik(tree, newdata = newdata)),
    curves = lapply(setNames(nm = c("trafo", "survivor", "logdensity", "cumhazard")), function(type) {
      # Row by row: with regressors, trtf scrambles the matrix for several.
      sapply(seq_len(nrow(newdata)), function(i) {
        predict(tree, newdata = newdata[i, names(newdata) != response], q = q, type = type)
      })
    })
  )
}

grow_traforest <- function(settings, ..., seed = NULL) {
  arguments <- c(trtf_arguments(...), settings)
  if (!is.null(seed)) set.seed(seed)
  require_splits(do.call(trtf::traforest, arguments))
}

# What predict(type = "coef") computes, but to the optimum.
forest_coefficients <- function(forest, newdata) {
  arguments <- c(forest$mltargs, list(data = forest$data, optim = precise_optimiser()))
  values <- t(apply(predict(forest, newdata = newdata, type = "weights"), 2, function(weights) {
    coef(do.call(mlt::mlt, c(arguments, list(weights = weights))))
  }))
  list(values = values, names = colnames(values))
}

calls$traforest <- function(newdata, ...) {
  need_trtf()
  forest <- grow_traforest(...)
  c(samples_and_leaves(forest), list(new = forest_coefficients(forest, newdata)))
}

calls$traforest_over_seeds <- function(newdata, seeds, ...) {
  need_trtf()
  arguments <- list(...)
  over_seeds(seeds, function() {
    forest <- do.call(grow_traforest, arguments)
    values <- do.call(rbind, predict(forest, newdata = newdata, type = "coef"))
    list(effects = values[, ncol(values)])
  })
}
