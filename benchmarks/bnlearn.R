# bnlearn's TAN on a CSV. Arguments: the file, the reader (fread or read.csv), the repeats.
# Prints step,seconds,cpu_seconds for the median run of each step.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- if (arguments[2] == "fread") {
  data.table::fread(arguments[1], stringsAsFactors = TRUE, data.table = FALSE,
                    nThread = parallel::detectCores(), showProgress = FALSE)
} else {
  read.csv(arguments[1], colClasses = "factor")
}

report <- function(step, work) {
  times <- lapply(seq_len(as.integer(arguments[3])), function(i) system.time(work(), gcFirst = FALSE))
  middle <- times[[order(sapply(times, `[[`, "elapsed"))[length(times) %/% 2 + 1]]]
  cat(step, middle[["elapsed"]], middle[["user.self"]] + middle[["sys.self"]], sep = ",")
  cat("\n")
}

report("fit", function() {
  model <<- bn.fit(tree.bayes(rows, "y", root = "x0"), rows, method = "bayes")
})
report("score", function() predict(model, rows, prob = TRUE))
