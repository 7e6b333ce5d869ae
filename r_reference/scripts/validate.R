# Running one described analysis. Formulas arrive rebuilt from safe names and listed functions.

calls$validate_rfa <- function(data, formula, seed, n_seeds, covariates = NULL, fes_and_res = NULL, settings = list()) {
  arguments <- list(formula = as.formula(formula), data = data)
  if (is.null(covariates)) {
    need_rfa("0.1")
    need("randomForest")
    # This version subtracts from the treatment, so it fails on a factor.
    treatment <- all.vars(arguments$formula)[2]
    if (is.factor(data[[treatment]])) arguments$data[[treatment]] <- as.integer(droplevels(data[[treatment]])) - 1
  } else {
    need_rfa_02()
    arguments <- c(arguments, covariates = as.formula(covariates), list(fes_and_res = optional_formula(fes_and_res), verbose = FALSE), settings)
  }
  run <- function() do.call(RFA::rfa, arguments)
  set.seed(seed)
  rfa_stages(run(), run, arguments, seed + seq_len(n_seeds - 1))
}

grow_described <- function(kind, data, formula, zformula, model, arguments, control, settings, offset, min_size_group) {
  with_control <- function(defaults) {
    c(settings, list(control = do.call(partykit::ctree_control, modifyList(defaults, control))))
  }
  forest <- list(testtype = "Univariate", mincriterion = 0, saveinfo = FALSE)
  trtf <- function() trtf_arguments(data, formula, zformula, model, arguments, offset)
  # What comes before the seed is set must not draw from it.
  prepared <- switch(kind,
    ctree = list(partykit::ctree, c(list(as.formula(formula), data), with_control(list()))),
    cforest = list(partykit::cforest, c(list(as.formula(formula), data), with_control(forest))),
    pmtree = list(model4you::pmtree, list(
      base_model(data, formula, model, arguments), data, as.formula(zformula), model_control(control, formula, min_size_group)
    )),
    pmforest = list(grow_pmforest, list(data, formula, zformula, settings, model, arguments, control, min_size_group)),
    trafotree = list(trtf::trafotree, c(trtf(), with_control(list()))),
    traforest = list(trtf::traforest, c(trtf(), with_control(forest)))
  )
  function() do.call(prepared[[1]], prepared[[2]])
}

need_for <- function(kind) {
  switch(substr(kind, 1, 2), pm = need_model4you(), tr = need_trtf(), need("partykit", "libcoin"))
}

calls$validate_trees <- function(kind, seed, ...) {
  need_for(kind)
  grow <- grow_described(kind, ...)
  set.seed(seed)
  fit <- grow()
  stages <- tree_stages(fit)
  modifyList(stages, list(rows = rownames(fit$data)[stages$rows]))
}
