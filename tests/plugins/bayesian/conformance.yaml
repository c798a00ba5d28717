bayesian_nma: {options: {draws: 2000, reference: Alder}, depends_on: {direction: [deviance_residual]}}
