# RCCGNet with its authors' recipe (Chanchal et al., 2023), for the KMC kidney set:
#   search run papers/rccgnet --data KMC --patient none
model: rccgnet
metric: accuracy
trials: 1

params:
  image_size: 224
  bn_momentum: 0.99
  optimizer: adam
  learning_rate: 1e-3
  batch_size: 4
  epochs: 65
  schedule: plateau
  monitor: accuracy
  flips: both
  rotations: false
  balance: none
