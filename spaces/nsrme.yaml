# AJCC staging from DICOM slices: NSRME beside the paper's two baselines.
# The paper's protocol is --set folds=10 --set repeats=10.
model: [nsrme, cnn, cnn_birnn]

params:
  branches: {low: 2, high: 6}
  reinjection: [true, false]
  filters: [8, 16, 32]
  lstm_units: [16, 32, 64]
  l2: {low: 1e-6, high: 1e-2, log: true}

  learning_rate: {low: 3e-4, high: 5e-3, log: true}
  balance: [none, class_weights, smote]

  # Patients lie the same way up in every scan, and there is no stain.
  flips: horizontal
  rotations: false
  warp: 0.1
  contrast_jitter: 0.1

start:
  - {model: nsrme, branches: 4, reinjection: true, filters: 16, lstm_units: 32, l2: 1e-4,
     learning_rate: 2e-3, balance: smote}
  - {model: cnn, filters: 16, l2: 1e-4, learning_rate: 2e-3, balance: smote}
  - {model: cnn_birnn, filters: 16, lstm_units: 32, l2: 1e-4, learning_rate: 2e-3, balance: smote}
