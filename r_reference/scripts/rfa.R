# The package RFA, and the packages that its stages call.

# Both versions are named RFA, so each lives in its own library on the search path.
need_rfa <- function(version) {
  has_version <- function(library) {
    file <- file.path(library, "RFA", "DESCRIPTION")
    file.exists(file) && read.dcf(file, "Version") == version
  }
  library <- Find(has_version, .libPaths())
  if (is.null(library)) missing_package(paste("RFA", version))
  if (isNamespaceLoaded("RFA") && getNamespaceVersion("RFA") != version) unloadNamespace("RFA")
  need("RFA", libraries = c(library, .libPaths()))
}

optional_formula <- function(text) if (!is.null(text)) as.formula(text)

calls$rfa_2020 <- function(data, formula, seeds) {
  need_rfa("0.1")
  need("randomForest")
  over_seeds(seeds, function() {
    fit <- RFA::rfa(as.formula(formula), data)
    list(ate = fit$ate, std_error = sd(fit$bootate))
  })
}

need_rfa_02 <- function() {
  need_rfa("0.2")
  need("stringr", "ranger", "estimatr", "lme4")
}

fit_rfa_02 <- function(data, formula, covariates, fes_and_res = NULL, ...) {
  RFA::rfa(as.formula(formula), as.formula(covariates), optional_formula(fes_and_res), data, ...)
}

calls$rfa_02 <- function(seeds, ...) {
  need_rfa_02()
  arguments <- list(...)
  over_seeds(seeds, function() {
    fit <- do.call(fit_rfa_02, arguments)
    list(
      ate = coef(fit$fit)[["xres"]], std_error = fit$fit$std.error[["xres"]],
      response = fit$yrf$r.squared, predictor = fit$xrf$r.squared
    )
  })
}

# One fit, with the input and the output of each deterministic stage.
calls$rfa_02_stages <- function(seed, ...) {
  need_rfa_02()
  set.seed(seed)
  fit <- fit_rfa_02(...)
  list(
    covmat = fit$covmat, terms = colnames(fit$covmat), yres = fit$data$yres, xres = fit$data$xres,
    summary = as.list(RFA::summary_rfa(fit)), cod = as.list(RFA::get_cod(fit))
  )
}

calls$ranger <- function(x, y, seeds, ...) {
  need("ranger")
  arguments <- list(x = as.matrix(x), y = y, verbose = FALSE, ...)
  over_seeds(seeds, function() {
    fit <- do.call(ranger::ranger, arguments)
    list(r_squared = fit$r.squared, spread = sd(fit$predictions), importance = fit$variable.importance)
  })
}

calls$random_forest <- function(x, y, seeds, ...) {
  need("randomForest")
  arguments <- list(x = x, y = y, ...)
  over_seeds(seeds, function() {
    predictions <- do.call(randomForest::randomForest, arguments)$predicted
    list(r_squared = 1 - mean((y - predictions)^2) / var(y), spread = sd(predictions))
  })
}

calls$lm_robust <- function(x, y, se_type, clusters = NULL, weights = NULL) {
  need("estimatr")
  arguments <- list(y ~ x, se_type = se_type, clusters = clusters, weights = weights)
  as.list(estimatr::tidy(do.call(estimatr::lm_robust, Filter(Negate(is.null), arguments))))
}

calls$lm_residuals <- function(data, formula, weights = NULL) {
  residuals(do.call(lm, list(as.formula(formula), data, weights = weights)))
}

calls$lmer_residuals <- function(data, formula, weights = NULL) {
  need("lme4")
  residuals(do.call(lme4::lmer, list(as.formula(formula), data, weights = weights)))
}

calls$model_matrix <- function(data, formula) {
  matrix <- model.matrix(as.formula(formula), data)[, -1, drop = FALSE]
  list(matrix = matrix, names = colnames(matrix))
}

calls$gerber_green_imai <- function() {
  need("Matching")
  data("GerberGreenImai", package = "Matching", envir = environment())
  list(columns = lapply(GerberGreenImai, as.double), wards = levels(GerberGreenImai$WARD))
}
