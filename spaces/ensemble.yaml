# Combines the complete trials of earlier searches on the same data and splits. Nothing is retrained:
#   search run ensemble --from rccgnet-1 --from transfer-1
ensemble:
  methods: [vote, mean, weighted, stacking]
  members: [best3, best5, greedy]
  proposals: 80
