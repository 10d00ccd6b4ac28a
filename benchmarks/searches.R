# bnlearn's searches. Arguments: the search, the parent limit, the significance, then CSV files.
# Prints a line for each file: the seconds, the CPU seconds, then each arc's parent and child.
# An edge without a direction is listed both ways. The line "started" comes before each search.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
limit <- as.integer(arguments[2])
search <- switch(arguments[1],
  hc = function(rows) hc(rows, score = "bic", maxp = limit),
  tabu = function(rows) tabu(rows, score = "bic", maxp = limit),
  pc.stable = function(rows) {
    pc.stable(rows, test = "mi", alpha = as.numeric(arguments[3]), max.sx = limit)
  }
)

for (file in arguments[-(1:3)]) {
  rows <- data.table::fread(file, stringsAsFactors = TRUE, data.table = FALSE, showProgress = FALSE)
  cat("started\n")
  flush(stdout())
  time <- system.time(found <- suppressWarnings(search(rows)), gcFirst = FALSE)
  cat(time[["elapsed"]], time[["user.self"]] + time[["sys.self"]], t(arcs(found)), "\n")
  flush(stdout())
}
