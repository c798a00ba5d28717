# yaml-language-server: $schema=evirank.schema.json
# Drugs, psychotherapies and their combinations for depression in primary care: 22 treatments.
# Data: Linde K, Rücker G, Schneider A, Kriston L (2016). Questionable assumptions hampered
# interpretation of a network meta-analysis of primary care depression treatments.
# J Clin Epidemiol 71, 86-96, as distributed in the R package netmeta.
version: 1
title: Components of treatment for depression in primary care

data:
  trials:
    use: contrasts
    title: Response
    file: data/linde2016.csv   # columns: study, treatment, comparator, effect (log OR), se
    measure: OR                # odds of response
    better: higher

estimators:
  additive:
    use: component_nma
    of: trials
    separator: "+"             # "Face-to-face CBT + SSRI" has two components
    inactive: Placebo          # the components' effects are measured from here
    reference: Placebo
