# RCCGNet and its three ablations (Chanchal et al., 2023), each with the authors' recipe.
model: rccgnet
metric: accuracy
trials: 4
pruning: false

params:
  scr: [true, false]
  channel_sharing: {choices: [true, false], when: {scr: true}}
  gate: {choices: [true, false], when: {channel_sharing: true}}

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
