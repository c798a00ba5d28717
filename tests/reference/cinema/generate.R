# CINeMA's rules, restated and applied to netmeta's results. Run in this folder: Rscript generate.R
suppressMessages(library(netmeta))

write_expected <- function(x, case) {
  writeLines(jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(15), na = "null", null = "null", pretty = 1),
             file.path(case, "expected.json"))
}
read_case <- function(case) read.csv(file.path(case, "data.csv"), colClasses = c(study = "character"), na.strings = "")
versions <- function(...) c(list(R = as.character(getRversion())),
                            sapply(c(...), function(p) packageDescription(p)$Version, simplify = FALSE))
cpu_now <- function() sum(proc.time()[1:2])
selected <- function(cases) if (length(commandArgs(TRUE))) commandArgs(TRUE) else names(cases)

LEVELS <- c("no", "some", "major")

by_contribution <- function(share) list(majority = LEVELS[which.max(share)], average = LEVELS[floor(sum(share * 1:3) / sum(share) + 0.5)],
                                        highest = LEVELS[max(which(share > 1e-12))])
crossings <- function(interval, zone) sum(interval[1] < zone & zone < interval[2])
interval_rules <- function(estimate, ci, pi, mid) {
  zone <- if (ci[1] > -mid && ci[2] < mid) c(-mid, mid) else if (estimate > 0) c(-mid, 0) else c(0, mid)
  list(imprecision = LEVELS[1 + crossings(ci, zone)], heterogeneity = LEVELS[1 + crossings(pi, zone) - crossings(ci, zone)])
}
incoherence_rule <- function(p, direct, indirect, global_p, mid) {
  if (is.na(p)) return(LEVELS[if (is.na(global_p) || global_p <= 0.05) 3 else if (global_p <= 0.1) 2 else 1])
  if (p >= 0.1) return(LEVELS[1])
  areas <- function(x) c(x[1] < -mid, x[1] < mid && x[2] > -mid, x[2] > mid)
  LEVELS[min(3, 1 + sum(areas(direct) != areas(indirect)))]
}

make_case <- function(name, case) {
  d <- read_case(name); t0 <- cpu_now()
  net <- netmeta(pairwise(treatment, events, n, studlab = study, data = d, sm = "OR", allstudies = TRUE), reference.group = "")
  split <- netsplit(net); global <- decomp.design(net)$Q.inc.random
  edges <- netcontrib(net, method = "shortestpath", hatmatrix.F1000 = TRUE, common = FALSE)$random; cpu <- cpu_now() - t0
  adjusted <- netcontrib(net, method = "shortestpath", common = FALSE)$random
  edge <- paste(net$treat1, net$treat2, sep = ":"); w <- 1 / (net$seTE.adj.common^2 + net$tau2); w <- w / ave(w, edge, FUN = sum)
  rows <- lapply(rownames(edges), function(id) {
    ab <- strsplit(id, ":")[[1]]; cell <- function(key) net[[key]][ab[1], ab[2]]
    k <- match(id, split$comparison); stopifnot(!is.na(k)); limits <- function(x) c(x$lower[k], x$upper[k])
    studies <- tapply(w * edges[id, edge], net$studlab, sum)
    share <- function(column, x = studies) vapply(1:3, function(level) sum(x[d[[column]][match(names(x), d$study)] == level]), 0)
    usual <- share("rob", tapply(w * adjusted[id, edge], net$studlab, sum))
    ci <- c(cell("lower.random"), cell("upper.random")); pi <- c(cell("lower.predict"), cell("upper.predict")); p <- split$compare.random$p[k]
    c(list(treatment = ab[1], comparator = ab[2], studies = split$k[k], estimate = cell("TE.random"), ci = ci, prediction = pi,
           direct = limits(split$direct.random), indirect = limits(split$indirect.random), split_p = p, study_shares = as.list(studies),
           rob_shares = share("rob"), within_study_bias = by_contribution(share("rob")),
           with_adjusted_hat_matrix = list(rob_shares = usual, within_study_bias = by_contribution(usual))),
      if (!is.null(d$indirectness)) list(indirectness = by_contribution(share("indirectness"))),
      list(by_threshold = lapply(setNames(case$thresholds, case$thresholds), function(ratio) c(interval_rules(cell("TE.random"), ci, pi, log(ratio)),
        incoherence = incoherence_rule(p, limits(split$direct.random), limits(split$indirect.random), global$pval, log(ratio))))))
  })
  names(rows) <- rownames(edges)
  if (!is.null(case$published)) check_published(rows, case$published)
  write_expected(list(case = name, software = versions("netmeta"), input = case[names(case) != "published"], cpu = round(cpu, 2), tau2 = net$tau2,
                      design_by_treatment = list(Q = global$Q, df = global$df, p = global$pval), comparisons = unname(rows), published = case$published), name)
}

check_published <- function(rows, published) for (i in seq_len(nrow(published))) with(published[i, ], {
  x <- rows[[paste(treatment, comparator, sep = ":")]]
  ours <- unname(c(unlist(x$within_study_bias), unlist(x$by_threshold[["1.2"]])))
  theirs <- c(rob_majority, rob_average, rob_highest, imprecision, heterogeneity, incoherence)
  if (!identical(ours, theirs) || max(abs(c(exp(c(x$estimate, x$ci)), x$split_p) - c(or, lower, upper, split_p)), na.rm = TRUE) > 6e-4)
    stop("differs from the published table: ", treatment, ":", comparator, " ", toString(ours))
})

# Read from Table 3 and Figures 3, 6 and 7 of the CINeMA manual. `overall` was chosen by hand there.
PUBLISHED <- read.table(header = TRUE, text = "
treatment comparator or    lower upper split_p rob_majority rob_average rob_highest imprecision heterogeneity incoherence overall
ACE       BBlocker   0.713 0.614 0.828 0.030   no some major no   no   some low
ACE       CCB        0.846 0.728 0.983 0.545   no no   major no   some no   very_low
ACE       Diuretic   0.665 0.566 0.782 0.926   no no   major no   no   no   low
ACE       Placebo    0.885 0.769 1.017 0.128   no no   major some no   no   moderate
ARB       BBlocker   0.667 0.557 0.799 0.449   no no   major no   no   no   high
ARB       CCB        0.791 0.664 0.942 0.948   no some major no   some no   low
ARB       Diuretic   0.622 0.504 0.767 0.124   no no   major no   no   no   low
ARB       Placebo    0.827 0.691 0.990 0.694   no no   major no   some no   moderate
BBlocker  CCB        1.186 1.049 1.341 0.402   no no   major no   some no   moderate
BBlocker  Diuretic   0.933 0.789 1.104 0.532   no no   major some some no   very_low
BBlocker  Placebo    1.240 1.053 1.461 0.024   no no   major no   some some low
CCB       Diuretic   0.786 0.670 0.924 0.668   no no   major no   some no   moderate
CCB       Placebo    1.046 0.894 1.224 0.479   no no   major some some no   low
Diuretic  Placebo    1.330 1.124 1.573 0.220   no no   major no   some no   moderate
ACE       ARB        1.070 0.880 1.300 NA      no no   major some some no   low")

make_case("elliott2007", list(measure = "log OR", model = "random (DL)", thresholds = c(1.2, 1.05, 1.5), published = PUBLISHED,
  citation = "Elliott, Meyer (2007). Lancet 369:201-207; study ratings from the example of CINeMA (indirectness is fictional there)"))
