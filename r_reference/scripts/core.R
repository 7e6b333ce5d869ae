# Every function that can be requested is an entry of `calls`.
calls <- new.env()
request <- new.env()

r_version <- function() as.character(getRversion())

missing_package <- function(name) {
  stop(errorCondition(name, class = "missing_package"))
}

# Attach packages, and note their versions for the reply.
need <- function(..., libraries = .libPaths()) {
  for (name in c(...)) {
    if (!requireNamespace(name, lib.loc = libraries, quietly = TRUE)) missing_package(name)
    suppressWarnings(suppressMessages(library(name, lib.loc = libraries, character.only = TRUE)))
    request$versions[[name]] <- unname(getNamespaceVersion(name))
  }
  request$started <- Sys.time()
}

# A named list with one vector per figure, and one entry per seed in each.
over_seeds <- function(seeds, figures) {
  runs <- lapply(seeds, function(seed) {
    set.seed(seed)
    figures()
  })
  lapply(setNames(nm = names(runs[[1]])), function(name) sapply(runs, `[[`, name))
}

run_request <- function(name, arguments) {
  request$versions <- c(R = r_version())
  request$started <- Sys.time()
  warnings <- character()
  tryCatch(
    {
      if (is.null(calls[[name]])) stop("r_reference has no function ", name)
      result <- withCallingHandlers(
        do.call(calls[[name]], arguments),
        warning = function(w) {
          warnings <<- union(warnings, conditionMessage(w))
          invokeRestart("muffleWarning")
        },
        message = function(m) invokeRestart("muffleMessage")
      )
      seconds <- as.double(Sys.time() - request$started, units = "secs")
      list(result = result, warnings = warnings, versions = request$versions, seconds = seconds)
    },
    missing_package = function(e) list(missing = conditionMessage(e)),
    packageNotFoundError = function(e) list(missing = e$package),
    error = function(e) list(error = conditionMessage(e))
  )
}

calls$load_packages <- function(packages) need(packages)

calls$package_versions <- function(packages) {
  lapply(setNames(nm = packages), function(name) {
    files <- file.path(.libPaths(), name, "DESCRIPTION")
    versions <- vapply(files[file.exists(files)], function(file) read.dcf(file, "Version")[1], "")
    failure <- if (length(versions)) tryCatch({
      loadNamespace(name)
      NULL
    }, error = conditionMessage)
    list(versions = unique(unname(versions)), failure = failure)
  })
}

calls$identity <- function(value) value

calls$describe_frame <- function(data) {
  lapply(data, function(x) list(class = class(x), levels = levels(x), text = as.character(x)))
}
