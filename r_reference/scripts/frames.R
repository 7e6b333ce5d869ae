# Frames on their way from and to Python.

`%or%` <- function(value, otherwise) if (is.null(value)) otherwise else value

as_frame <- function(columns, pandas) {
  structure(list2DF(columns), pandas = if (nzchar(pandas)) pandas)
}

as_time <- function(seconds, kind) {
  if (kind == "Date") .Date(seconds / 86400) else .POSIXct(seconds, "UTC")
}

column_parts <- function(x) {
  if (is.factor(x)) return(list(kind = class(x)[1], values = as.integer(x), levels = enc2utf8(levels(x))))
  if (inherits(x, c("Date", "POSIXt"))) return(list(kind = "time", values = as.double(as.POSIXct(x))))
  if (!is.atomic(x) || NCOL(x) > 1) stop("a column is a list or a matrix")
  list(kind = typeof(x), values = if (is.character(x)) enc2utf8(as.vector(x)) else as.vector(unclass(x)))
}

frame_parts <- function(frame) {
  list(names = enc2utf8(names(frame)), columns = unname(lapply(frame, column_parts)), pandas = attr(frame, "pandas"))
}
