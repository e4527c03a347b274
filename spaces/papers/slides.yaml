# The slide ensembles of Koo et al. (2023), for CPTAC-CCRCC slides in folders `normal` and `tumour`.
# The paper also tiles at 5, 2.5 and 1.25: --set magnification=5. Its single split is replaced by folds.
model: transfer
metric: accuracy
trials: 15
pruning: false

params:
  backbone: [vgg16, vgg19, resnet50, resnet101, resnet152, densenet121, densenet169, densenet201, mobilenet,
             mobilenet_v2, efficientnet_b0, efficientnet_b1, efficientnet_b2, efficientnet_b3, efficientnet_b4]
  freeze_ratio: 0.8
  head: mlp
  dense_units: 512
  dropout: 0.5
  image_size: 224
  optimizer: adabound
  learning_rate: 1e-4
  schedule: constant
  batch_size: 32
  epochs: 50
  patience: 5
  balance: none

splits: {test_share: 0.1}
tiles: {tile_size: 224, magnification: 10, min_tissue: 0.5, max_tiles: null}
ensemble:
  methods: [vote, mean, weighted, stacking]
  members: [best3, best5]
