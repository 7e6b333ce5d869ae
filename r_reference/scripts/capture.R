# Running a user's script, and noting each fit with the random state that it began from.

WATCHED <- list(
  partykit = c("ctree", "cforest"), model4you = c("pmtree", "pmforest"),
  trtf = c("trafotree", "traforest"), RFA = "rfa"
)
watch <- new.env()

# Adds two calls to a function, and leaves its frame and its arguments as they are.
wrap <- function(package, name, enter, leave) {
  namespace <- asNamespace(package)
  wrapped <- namespace[[name]]
  body(wrapped) <- bquote({
    .(enter)(.(name), environment(), parent.frame())
    on.exit(.(leave)(environment(), returnValue()), add = TRUE)
    .(body(wrapped))
  })
  unlockBinding(name, namespace)
  assign(name, wrapped, namespace)
}

rfa_arguments <- function(frame) {
  given <- mget(setdiff(ls(frame), "..."), frame)
  c(given, if ("covariates" %in% names(given)) eval(quote(list(...)), frame))
}

enter_fit <- function(name, frame, caller) {
  is_internal <- environmentName(topenv(caller)) %in% names(WATCHED)
  if (!watch$is_on || !is.null(watch$frame) || is_internal) return()
  arguments <- if (name == "rfa") rfa_arguments(frame)
  watch$frame <- frame
  watch$current <- list(arguments = arguments)
}

leave_fit <- function(frame, value) {
  if (!identical(frame, watch$frame)) return()
  watch$frame <- NULL
  if (!is.null(value)) watch$fits[[length(watch$fits) + 1]] <- c(watch$current, list(fit = value))
}

# partykit has now evaluated its data, which may have drawn numbers, and draws its own next.
note_seed <- function(frame, value) {
  if (is.null(watch$frame) || !is.null(watch$current$seed)) return()
  if (!exists(".Random.seed", globalenv())) set.seed(NULL)
  watch$current$seed <- get(".Random.seed", globalenv())
}

watch_package <- function(package, ...) {
  for (name in WATCHED[[package]]) wrap(package, name, enter_fit, leave_fit)
  if (package == "partykit") wrap(package, "extree_data", function(...) NULL, note_seed)
}

run_script <- function(path) {
  for (package in names(WATCHED)) setHook(packageEvent(package, "onLoad"), watch_package)
  options(device = function(...) pdf(NULL))
  end <- function(...) invokeRestart("end_script")
  attach(list(q = end, quit = end), name = "script", warn.conflicts = FALSE)
  watch$is_on <- TRUE
  on.exit(watch$is_on <- FALSE)
  withRestarts(source(path, encoding = "UTF-8"), end_script = function() NULL)
}

is_rfa <- function(x) {
  is.list(x) && !is.object(x) && (all(c("fit", "yrf", "xrf") %in% names(x)) || identical(names(x), c("ate", "bootate")))
}

is_ported <- function(x) !is.na(kind_of(x)) || is_rfa(x)

is_model <- function(x) {
  inherits(x, c("party", "grf", "merMod")) || (is.object(x) && is.list(x) && !is.data.frame(x) && "call" %in% names(unclass(x)))
}

# Models by name, also from plain lists.
models_in <- function(objects, depth = 2) {
  labels <- names(objects) %or% character(length(objects))
  labels[!nzchar(labels)] <- which(!nzchar(labels))
  found <- list()
  for (i in seq_along(objects)) {
    x <- objects[[i]]
    if (is_ported(x) || is_model(x)) {
      found[[labels[i]]] <- x
    } else if (depth > 0 && is.list(x) && !is.object(x)) {
      inner <- models_in(x, depth - 1)
      found[sprintf("%s_%s", labels[i], names(inner))] <- inner
    }
  }
  found
}

# Each entry has a `fit` and, if its call was seen, its `seed` or its `arguments`.
find_fits <- function(path) {
  watch$fits <- list()
  switch(tolower(tools::file_ext(path)),
    rds = assign(tools::file_path_sans_ext(basename(path)), readRDS(path), globalenv()),
    rdata = ,
    rda = load(path, globalenv()),
    run_script(path)
  )
  models <- models_in(mget(ls(globalenv()), globalenv()))
  seen <- watch$fits
  entries <- list()
  for (i in seq_along(seen)) {
    same <- names(Filter(function(x) identical(x, seen[[i]]$fit), models))
    entries[[c(same, sprintf("unnamed_fit_%d", i))[1]]] <- seen[[i]]
    models[same] <- NULL
  }
  c(entries, lapply(models, function(x) list(fit = x)))
}
