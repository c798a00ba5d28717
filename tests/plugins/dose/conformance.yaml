dose_response:
  options: &model
    curve: quadratic
    doses: {Birch: [Birch, 10], Cedar: [Birch, 20], Damson: [Birch, 80]}
dose_plateau:
  estimator: {use: dose_response, <<: *model}
