# yaml-language-server: $schema=evirank.schema.json
# SIMULATED DATA: no real patient, and no clinical conclusion. examples/simulate_copd.py draws 24
# cohorts with the shape of Haile SR, Guerra B, Soriano JB, Puhan MA (2017), BMC Med Res Methodol
# 17, 172: ten scores in six groups. The scores are modelled on the published ones, but their cut
# points and points are only illustrations.
version: 1
title: Ten COPD scores for death in 24 simulated cohorts

data:
  cohorts:
    use: patients
    file: data/copd_simulated.csv
    columns: {outcome: died}
    scores:                   # a defined score exists wherever all its variables do
      GOLD:
        risk: higher
        points:
          fev1: [{min: 80, points: 1}, {min: 50, below: 80, points: 2},
                 {min: 30, below: 50, points: 3}, {below: 30, points: 4}]
      GOLD2011: {risk: higher, column: gold_2011}
      ADO:
        risk: higher
        points:
          age: [{below: 50, points: 0}, {min: 50, below: 60, points: 2},
                {min: 60, below: 70, points: 4}, {min: 70, below: 80, points: 5},
                {min: 80, points: 7}]
          mmrc: {0: 0, 1: 1, 2: 1, 3: 2, 4: 3}
          fev1: [{above: 80, points: 0}, {min: 65, max: 80, points: 1},
                 {above: 50, below: 65, points: 2}, {above: 35, max: 50, points: 3},
                 {max: 35, points: 4}]
      BODE:
        risk: higher
        points: &bode
          bmi: &bmi [{above: 21, points: 0}, {max: 21, points: 1}]
          fev1: &fev1 [{min: 65, points: 0}, {min: 50, below: 65, points: 1},
                       {above: 35, below: 50, points: 2}, {max: 35, points: 3}]
          mmrc: &mmrc {0: 0, 1: 0, 2: 1, 3: 2, 4: 3}
          walk: &walk [{min: 350, points: 0}, {min: 250, below: 350, points: 1},
                       {min: 150, below: 250, points: 2}, {below: 150, points: 3}]
      BODEupd:
        risk: higher
        points:
          <<: *bode
          walk: [{min: 350, points: 0}, {min: 250, below: 350, points: 4},
                 {min: 150, below: 250, points: 7}, {below: 150, points: 9}]
      eBODE:
        risk: higher
        points:
          <<: *bode
          severe: &severe [{max: 0, points: 0}, {min: 1, max: 2, points: 1}, {min: 3, points: 2}]
      BODEx: {risk: higher, points: {bmi: *bmi, fev1: *fev1, mmrc: *mmrc, severe: *severe}}
      DOSE:
        risk: higher
        points:
          mmrc: *mmrc
          fev1: [{min: 50, points: 0}, {min: 30, below: 50, points: 1}, {below: 30, points: 2}]
          smoker: 1           # a number is points per unit
          exacerbations: [{max: 1, points: 0}, {min: 2, max: 3, points: 1}, {min: 4, points: 2}]
      SAFE:
        risk: higher
        points:
          sgrq: [{max: 30, points: 0}, {above: 30, below: 50, points: 1},
                 {min: 50, below: 65, points: 2}, {min: 65, points: 3}]
          fev1: *fev1
          walk: *walk
      BAED:
        risk: higher
        points:
          bmi: [{above: 21, points: 0}, {max: 21, points: 6}]
          severe: [{max: 0, points: 0}, {min: 1, max: 1, points: 3}, {min: 2, points: 7}]
          mmrc: {0: 0, 1: 0, 2: 0, 3: 6, 4: 10}

estimators:
  auc: {use: msc, title: Discrimination, of: cohorts, reference: GOLD, covariance: bootstrap}

checks:
  network: {use: network, of: auc}
  direct: {use: pairwise, of: auc}
  consistency: {use: node_split, of: auc}
  case_mix:
    use: transitivity
    of: auc
    covariates: [age_median, age_variance, fev1_range, n, event_rate]
