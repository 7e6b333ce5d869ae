# The peers of `make bench`, each timed inside R.

# system.time counts whole milliseconds.
seconds <- function(expression) {
  gc()
  start <- Sys.time()
  force(expression)
  as.numeric(Sys.time() - start, units = "secs")
}

calls$time_ranger_pair <- function(x, y, z, threads, trees = 500) {
  need("ranger")
  x <- data.matrix(x)
  seconds(for (target in list(y, z)) {
    ranger::ranger(x = x, y = target, num.trees = trees, num.threads = threads, verbose = FALSE)
  })
}

calls$time_rfa_02 <- function(threads, ...) {
  need_rfa_02()
  arguments <- list(..., num.threads = threads, verbose = FALSE)
  seconds(do.call(fit_rfa_02, arguments))
}

calls$time_causal_forest <- function(x, y, w, newdata, threads, settings) {
  need("grf")
  arguments <- c(list(as.matrix(x), y, w, num.threads = threads), settings)
  seconds(predict(do.call(grf::causal_forest, arguments), as.matrix(newdata), num.threads = threads))
}

calls$time_pmforest <- function(newdata, ...) {
  need_model4you()
  arguments <- list(...)
  growing <- seconds(forest <- do.call(grow_pmforest, arguments))
  list(growing = growing, predicting = seconds(personalised(forest, newdata = newdata, precise = FALSE)))
}

calls$time_traforest <- function(newdata, ...) {
  need_trtf()
  arguments <- list(...)
  growing <- seconds(forest <- do.call(grow_traforest, arguments))
  cores <- arguments$settings$cores
  predicting <- seconds(predict(forest, newdata = newdata, type = "coef", cores = cores))
  list(growing = growing, predicting = predicting)
}

calls$causal_forest_effects <- function(x, y, w, newdata, seed) {
  need("grf")
  forest <- grf::causal_forest(as.matrix(x), y, w, num.threads = 1, seed = seed)
  found <- predict(forest, as.matrix(newdata), estimate.variance = TRUE, num.threads = 1)
  list(estimate = found$predictions, std_error = sqrt(found$variance.estimates))
}

# grf's default analysis, step by step. It is given nuisances, so that a few trees will do;
# its own two regression forests are timed beside it.
calls$time_grf_steps <- function(x, y, w, newdata, trees, threads) {
  need("grf")
  x <- data.matrix(x)
  newdata <- data.matrix(newdata)
  file <- tempfile()
  on.exit(unlink(file))
  nuisances <- seconds(for (target in list(y, w)) {
    grf::regression_forest(x, target, num.trees = trees / 4, ci.group.size = 1, num.threads = threads)
  })
  linear <- function(target) lm.fit(cbind(1, replace(x, is.na(x), 0)), target)$fitted.values
  hats <- list(Y.hat = linear(y), W.hat = pmin(pmax(linear(w), 0.01), 0.99))
  growing <- seconds(forest <- do.call(grf::causal_forest, c(list(x, y, w, num.trees = trees, num.threads = threads), hats)))
  forest$predictions[is.na(forest$predictions)] <- 0
  list(
    fit = nuisances + growing, predict = seconds(predict(forest, newdata, num.threads = threads)),
    intervals = seconds(predict(forest, newdata, estimate.variance = TRUE, num.threads = threads)),
    importance = seconds(grf::variable_importance(forest)), test = seconds(grf::test_calibration(forest)),
    average = seconds(grf::average_treatment_effect(forest)),
    save = seconds(saveRDS(forest, file, compress = FALSE)), load = seconds(readRDS(file))
  )
}

calls$time_grf_curves <- function(x, time, status, newdata, times, trees, threads) {
  need("grf")
  forest <- grf::survival_forest(data.matrix(x), time, status, times, num.trees = trees, num.threads = threads, compute.oob.predictions = FALSE)
  seconds(predict(forest, data.matrix(newdata), num.threads = threads))
}

calls$time_get_cod <- function(...) {
  need_rfa_02()
  fit <- fit_rfa_02(..., num.trees = 20, verbose = FALSE)
  seconds(RFA::get_cod(fit))
}

calls$time_trees <- function(kind, ...) {
  need_for(kind)
  grow <- grow_described(kind, ..., arguments = list(), control = list(), offset = NULL, min_size_group = NULL)
  seconds(grow())
}

# pmtest looks for the data and the forest's arguments from the global environment.
calls$time_model4you <- function(step, data, zformula, ntree, B) {
  need_model4you()
  assign("timed_data", data, globalenv())
  on.exit(rm("timed_data", envir = globalenv()))
  fit <- eval(quote(lm(y ~ w, data = timed_data)), globalenv())
  forest <- eval(bquote(pmforest(.(fit), timed_data, .(str2lang(zformula)), ntree = .(ntree))))
  seconds(switch(step,
    pmodel = model4you::pmodel(forest),
    varimp = partykit::varimp(forest),
    pmtest = model4you::pmtest(forest, model4you::pmodel(forest, fun = identity), B = B)
  ))
}

calls$rscript <- function() file.path(R.home("bin"), "Rscript")
