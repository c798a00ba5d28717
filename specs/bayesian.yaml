# yaml-language-server: $schema=evirank.schema.json
# Counselling to stop smoking: 24 trials, the worked example of NICE's technical support documents.
# Data: Hasselblad V (1998). Meta-analysis of multitreatment studies. Medical Decision Making 18,
# 37-43, as distributed in the R package metadat.
version: 1
title: Counselling to stop smoking, a Bayesian analysis

data:
  quitting:
    use: arms
    title: Stopping smoking
    file: data/hasselblad1998.csv
    columns: {study: Study, treatment: Treatment, events: Events, n: N}
    measure: OR
    better: higher

estimators:
  main:
    use: bayesian_nma
    of: quitting
    reference: No contact
    variants:
      turner: {title: Turner's prior, tau_prior: {turner: general}}
