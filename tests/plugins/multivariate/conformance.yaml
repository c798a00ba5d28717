multivariate_nma: {options: {within_correlation: 0.3, reference: Alder}}
