# The exact posteriors of make.R, with flat priors on the effects and baselines. Run in this folder.
code <- readLines("make.R")
code <- sub("diag(1e-4, ncol(Z))", "0", code[!startsWith(code, "for (name in selected")], fixed = TRUE)
eval(parse(text = code))
flat <- lapply(setNames(nm = c("franchini2012", "franchini2012_contrasts", "senn2013")), function(name)
  lapply(CASES[[name]]$fits, function(spec)
    exact_normal(layout_network(read_case(name), CASES[[name]]$reference, spec$likelihood), spec, CASES[[name]]$better)))
writeLines(jsonlite::toJSON(flat, auto_unbox = TRUE, digits = 8, null = "null"), "flat.json")
