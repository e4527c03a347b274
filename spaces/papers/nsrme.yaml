# NSRME and its baselines with the recipe of Moitra and Mandal (2022), for TCIA collections:
#   search run papers/nsrme --data TCIA --labels clinical/*.txt --seed 999
# Unlike in the paper, folds are by patient and SMOTE sees each training fold alone.
model: [nsrme, cnn, cnn_birnn]
metric: accuracy
trials: 3
pruning: false

params:
  branches: 4
  image_size: 64
  optimizer: adam
  learning_rate: 1e-4
  schedule: constant
  batch_size: 128
  epochs: 2000
  patience: 200
  balance: smote
  flips: none
  rotations: false

splits: {folds: 10, repeats: 10, split_seed: 999}
data: {slices_per_patient: 20}
