# The default gate, and the criteria of Koo et al. (2023) for a reliable diagnostic model.
# They apply to the test scores of the positive class, or of every class where there are more than two.
at_least:
  recall: 0.80
  specificity: 0.95
  precision: 0.95
  dor: 100
