site_name: evirank
theme: {name: mkdocs, highlightjs: false, navigation_depth: 3}
use_directory_urls: false
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
markdown_extensions: [pymdownx.superfences, {pymdownx.highlight: {noclasses: true}}]
nav:
  - index.md
  - Walk-throughs: [guides/review.md, guides/benefit-risk.md, guides/scores.md]
  - Using evirank: [spec.md, data.md, report.md, explorer.md, figures.md, cli.md, netmeta.md, reference.md]
  - Methods:
      - methods/estimators.md
      - methods/bayesian.md
      - methods/dose.md
      - methods/multivariate.md
      - methods/ranking.md
      - methods/league.md
      - methods/checks.md
      - methods/certainty.md
      - methods/validation.md
      - methods/msc.md
      - methods/transitivity.md
      - validation.md
  - Programming: [api.md, plugins.md, store.md]
  - The project: [performance.md, architecture.md, contributing.md]
