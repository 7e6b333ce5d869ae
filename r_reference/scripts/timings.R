# The peers of `make bench`, each timed inside R.

seconds <- function(expression) system.time(expression)[["elapsed"]]

calls$time_ranger_pair <- function(x, y, z, threads) {
  need("ranger")
  x <- as.matrix(x)
  seconds(for (target in list(y, z)) {
    ranger::ranger(x = x, y = target, num.threads = threads, verbose = FALSE)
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
