# The peers of tests/benchmarks/bayesian.py. Run in tests/reference/bayes or tests/reference/dose.
code <- readLines("make.R")
eval(parse(text = code[!grepl("^for \\(name in selected|library\\(netdose|^imports <-|^assign\\(", code)]))
asked <- commandArgs(TRUE)

if (asked[1] == "jags") {  # the worst effective draws a second, with the case's best set-up
  net <- layout_network(read_case(asked[2]), CASES[[asked[2]]]$reference, "binomial_logit")
  r <- run_jags(net, fit("binomial_logit", uniform, as.integer(asked[4]), asked[3]))
  ess <- apply(cbind(r$d[, -1], r$tau), 2, function(x) diagnose(x)[["ess"]])
  cat(min(ess) / (r$run$cpu_warmup + r$run$cpu_sampling))
} else {  # metafor's seconds for the quadratic curves, by REML
  library(metafor)
  d <- read_case("antidepressants"); m <- log_odds_ratios(d)
  x <- d$dose / pmax(1, ave(d$dose, d$agent, FUN = max))
  own <- outer(d$agent, setdiff(d$agent, "placebo"), "==")
  rows <- data.frame(study = d$study[m$keep], id = seq_along(m$y)); X <- m$C %*% cbind(own * x, own * x^2)
  cat(min(replicate(3, {
    start <- cpu_now()
    rma.mv(m$y, m$V, mods = X, intercept = FALSE, random = ~ factor(id) | study, rho = 0.5, data = rows)
    cpu_now() - start
  })))
}
