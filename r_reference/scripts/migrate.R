# What is needed to redo a fit, read from the fitted object.

MOST_FITS <- 25

quoted <- function(names) vapply(names, function(name) deparse1(as.name(name), backtick = TRUE), "")

# A Surv column becomes plain ones. `text` is the formula term that joins them again.
response_parts <- function(name, y, taken) {
  if (!inherits(y, "Surv")) return(list(text = quoted(name), columns = setNames(list(y), name)))
  columns <- as.list(as.data.frame(unclass(y)))
  names(columns) <- utils::tail(make.unique(c(taken, names(columns))), length(columns))
  type <- if (attr(y, "type") != "right") sprintf('type = "%s"', attr(y, "type"))
  list(text = sprintf("Surv(%s)", paste(c(names(columns), type), collapse = ", ")), columns = columns)
}

model4you_parts <- function(model) {
  name <- intersect(c("glm", "lm", "polr", "coxph", "survreg"), class(model))[1]
  if (is.na(name) || !class(model)[1] %in% c(name, "coxph.null")) stop("its base model, of class ", class(model)[1], ", is not ported")
  arguments <- switch(name,
    glm = list(family = model$family$family, link = model$family$link),
    polr = list(method = model$method), coxph = list(ties = model$method), survreg = list(dist = model$dist)
  )
  harmless <- c("", "formula", "data", "family", "method", "ties", "dist", "Hess", "model", "x", "y", "subset", "na.action")
  list(model = name, arguments = arguments, formula = deparse1(formula(model)), ignored = setdiff(names(getCall(model)), harmless))
}

# trtf keeps only the model's bases and error distribution, which tell the tram function.
tram_parts <- function(fit) {
  bases <- fit$model$bases
  if (!is.null(bases$interacting) || !is.null(bases$scaling)) stop("its base model has strata or scale terms")
  error <- fit$model$todistr$name
  by_error <- function(...) c(...)[match(error, c("normal", "logistic", "minimum extreme value", "maximum extreme value"))]
  inner <- environment(bases$response)
  parts <- if (is.factor(fit$data[[1]])) {
    list(model = "Polr", arguments = list(method = by_error("probit", "logistic", "cloglog", "loglog")))
  } else if (inherits(bases$response, "Bernstein_basis")) {
    support <- unlist(variables::support(attr(bases$response, "variables")), use.names = FALSE)
    list(model = by_error("BoxCox", "Colr", "Coxph", NA), arguments = list(order = inner$order, support = support, log_first = inner$log_first))
  } else if (inherits(bases$response, "log_basis")) {
    list(model = "Survreg", arguments = list(dist = by_error("lognormal", "loglogistic", "weibull", NA)))
  } else {
    list(model = by_error("Lm", NA, NA, NA))
  }
  if (anyNA(unlist(parts))) stop("its base model is none of Lm, BoxCox, Colr, Polr, Survreg and Coxph")
  setting <- function(name) get0(name, environment(fit$trafo))
  parts$arguments <- c(parts$arguments, list(parm = setting("parm"), intercept = setting("intercept"), min_update = setting("min_update")))
  parts$ignored <- c(setdiff(names(fit$mltargs), c("model", "offset", "scale")), if (!is.null(setting("reparm"))) "reparm")
  parts$regressors <- if (!is.null(bases$shifting)) deparse1(environment(bases$shifting)$object[[2]])
  parts
}

# A `converged` function cannot be read, but it can be asked how small an arm it accepts.
probe_arm_rule <- function(fit) {
  treatment <- fit$data[[all.vars(formula(fit$info$model)[[3]])[1]]]
  arms <- split(seq_along(treatment), if (is.factor(treatment)) treatment else treatment > 0)
  accepts <- function(k) isTRUE(fit$info$control$converged(fit$info$model, fit$data, c(arms[[1]][seq_len(k)], unlist(arms[-1]))))
  tryCatch(Position(accepts, seq_len(min(100, length(arms[[1]])))) - 1, error = function(e) NA)
}

add_column <- function(recipe, argument, values) {
  name <- utils::tail(make.unique(c(names(recipe$data), argument)), 1)
  recipe$data[[name]] <- as.vector(values)
  recipe$arguments[[argument]] <- name
  recipe
}

tree_recipe <- function(fit, seed) {
  kind <- kind_of(fit)
  need_for(kind)
  data <- as.list(fit$data[!startsWith(names(fit$data), "(")])
  recipe <- switch(substr(kind, 1, 2), pm = model4you_parts(fit$info$model), tr = tram_parts(fit), list())
  covariates <- paste(quoted(covariate_names(fit)), collapse = " + ")
  if (is.null(recipe$formula)) {
    if (kind %in% c("ctree", "cforest") && is.data.frame(fit$fitted[["(response)"]])) stop("it has several responses")
    response <- response_parts(names(data)[1], data[[1]], names(data)[-1])
    data <- c(response$columns, data[-1])
    recipe$formula <- paste(response$text, "~", paste(c(recipe$regressors, covariates), collapse = " | "))
  } else {
    recipe$formula <- paste(recipe$formula, "|", covariates)
  }
  if (any(vapply(data, NCOL, 0) > 1)) stop("one of its variables is a matrix")
  recipe$data <- list2DF(data)
  weights <- fit$fitted[["(weights)"]]
  if (any(weights != 1)) recipe <- add_column(recipe, "weights", weights)
  if (!is.null(fit$mltargs$offset)) recipe <- add_column(recipe, "offset", fit$mltargs$offset)
  control <- fit$info$control
  if (is.function(control$converged) && startsWith(kind, "pm")) recipe$arm_rule <- probe_arm_rule(fit)
  given <- names(Filter(Negate(is.null), as.list(fit$info$call)))
  recipe$ignored <- c(recipe$ignored, intersect(given, c("cluster", "strata", "scores", "offset", if (startsWith(kind, "c")) c("ytrafo", "converged"))))
  c(recipe, list(
    transformed = vapply(Filter(is.call, as.list(attr(fit$predictf %or% fit$terms, "variables"))[-1]), deparse1, ""),
    kind = kind, seed = seed, control = Filter(is.atomic, control), has_sampling_weights = is_forest(fit) && "weights" %in% given,
    is_forked = is_forest(fit) && !identical(control$applyfun, lapply), stages = tree_stages(fit)
  ))
}

called_rfa_recipe <- function(fit, arguments, n_seeds) {
  formulas <- Filter(function(x) inherits(x, "formula"), arguments)
  variables <- c(unlist(lapply(formulas, all.vars)), arguments$clusters)
  if ("." %in% variables) variables <- union(setdiff(variables, "."), names(arguments$data))
  values <- lapply(setNames(nm = unique(variables)), function(name) eval(as.name(name), arguments$data, environment(arguments$formula)))
  arguments$data <- list2DF(values)
  settings <- arguments[setdiff(names(arguments), c("data", names(formulas)))]
  list(
    kind = "rfa", formula = deparse1(arguments$formula), data = arguments$data,
    arguments = c(lapply(formulas[names(formulas) != "formula"], deparse1), Filter(is.atomic, settings)),
    stages = rfa_stages(first_with_positions(fit, arguments), function() do.call(RFA::rfa, arguments), arguments, seq_len(n_seeds - 1))
  )
}

# The script's own fit, with its rows named by their positions.
first_with_positions <- function(fit, arguments) {
  if (!is.null(fit$covmat)) rownames(fit$covmat) <- which(stats::complete.cases(arguments$data))
  fit
}

# A stored fit has lost its formulas, but holds what its forests were given.
stored_rfa_recipe <- function(fit) {
  if (is.null(fit$fit)) stop("a stored fit of RFA 0.1 holds neither its data nor its formula")
  rownames(fit$covmat) <- seq_len(nrow(fit$covmat))
  stages <- rfa_stages(fit, NULL, list(), NULL)
  data <- setNames(as.data.frame(cbind(stages$targets, fit$covmat)), make.unique(c(names(fit$data)[1:2], colnames(fit$covmat))))
  forest <- fit$yrf
  recipe <- list(
    kind = "rfa", formula = paste(quoted(names(data)[1:2]), collapse = " ~ "), data = data, stages = stages, is_stored = TRUE,
    arguments = list(
      covariates = paste("~", paste(quoted(names(data)[-(1:2)]), collapse = " + ")), se_type = fit$fit$se_type,
      num.trees = forest$num.trees, mtry = forest$mtry, min.node.size = forest$min.node.size, replace = forest$replace
    )
  )
  if (!isTRUE(fit$fit$clustered)) return(recipe)
  clusters <- Filter(function(x) length(unique(x)) == fit$fit$nclusters, fit$data)
  add_column(recipe, "clusters", as.integer(factor(clusters[[length(clusters)]])))
}

recipe_of <- function(entry, n_seeds) {
  fit <- entry$fit
  if (!is_ported(fit)) stop("a model of class ", class(fit)[1], "; only RFA and the ported trees and forests are redone")
  if (!is_rfa(fit)) return(tree_recipe(fit, entry$seed))
  if (is.null(entry$arguments)) stored_rfa_recipe(fit) else called_rfa_recipe(fit, entry$arguments, n_seeds)
}

calls$migrate <- function(path, n_seeds) {
  entries <- find_fits(path)
  for (name in intersect(c(names(WATCHED), "ranger", "randomForest", "estimatr"), loadedNamespaces())) {
    request$versions[[name]] <- unname(getNamespaceVersion(name))
  }
  started <- request$started
  on.exit(request$started <- started)
  ported <- names(Filter(function(entry) is_ported(entry$fit), entries))
  lapply(setNames(nm = names(entries)), function(name) {
    if (name %in% ported[-seq_len(MOST_FITS)]) return(list(reason = paste("only the first", MOST_FITS, "fits are read")))
    tryCatch(recipe_of(entries[[name]], n_seeds), error = function(e) {
      list(reason = paste0(if (inherits(e, "missing_package")) "R lacks the package ", conditionMessage(e)))
    })
  })
}
