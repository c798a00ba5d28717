# yaml-language-server: $schema=evirank.schema.json
# Data: Linde K, Kriston L, Rücker G, et al. (2015). Ann Fam Med 13, 69-79, as distributed in the
# R package metadat. The margins, weights and baseline risk are illustrations.
title: Antidepressants in primary care
data:
  trials:
    use: arms
    file: data/linde2015.csv    # one row per trial, with a column for each arm
    columns: {treatment: [treatment1, treatment2, treatment3], n: [n1, n2, n3]}
    measure: OR
    better: lower
    double_zero: keep           # with tau2: dl below, the numbers equal those of R's netmeta
    outcomes:
      response: {columns: {events: [resp1, resp2, resp3]}, better: higher, important: 1.25}
      remission: {columns: {events: [remi1, remi2, remi3]}, better: higher, role: secondary}
      dropout: {columns: {events: [loss1, loss2, loss3]}, important: 1.25}
      dropout_for_harm: {columns: {events: [loss.ae1, loss.ae2, loss.ae3]}, role: secondary}
      adverse_events: {columns: {events: [ae1, ae2, ae3]}, role: secondary}
estimators:
  main: {use: nma, of: trials, reference: Placebo, tau2: dl}
metrics:
  ranks: {use: rank_probabilities, of: main.response}
  hierarchy: {use: hierarchy, of: main.response}
  per_1000: {use: absolute_effects, of: main.response, baseline_risk: 0.4}
  benefit_risk:                 # as we ask for more response, or accept more dropout
    use: p_score
    of: [main.response, main.dropout]
    civ:
      response: {require: {from: 1, to: 1.5, step: 0.05}}   # factors in the odds
      dropout: {tolerate: {from: 1, to: 2, step: 0.05}}
    correlation: estimate
  preferences: {use: weighted_outcomes, of: [main.response, main.dropout], weights: [response, dropout], correlation: estimate}
  order: {use: partial_order, of: main}
checks:                         # left out, the standard ones would run for all five outcomes
  network: {use: network, of: main.response}
  consistency: {use: node_split, of: main.response}
