# Pretrained networks with a searched freeze ratio, for patches and for whole slides.
# A backbone is a name from docs/models.md, any hf://… preset that KerasHub loads, or a folder.
model: transfer

params:
  backbone: [mobilenet_v3_small, efficientnet_b0, resnet18, dinov2_small]
  freeze_ratio: [0, 0.2, 0.4, 0.6, 0.8, 1]
  pooled_stages: {choices: [all, last], when: {freeze_ratio: 1}}
  head: [linear, mlp]
  dropout: {low: 0, high: 0.6}

  optimizer: [adam, adabound]
  learning_rate: {low: 1e-4, high: 4e-3, log: true}
  balance: [none, class_weights, smote]

  # The frozen part is cached in four poses, which serve as augmentation and are averaged in predictions.
  poses: 4
  views: 0

start:
  - {backbone: mobilenet_v3_small, freeze_ratio: 0.4, head: linear, dropout: 0.2,
     optimizer: adam, learning_rate: 1e-3, balance: class_weights}
  - {backbone: mobilenet_v3_small, freeze_ratio: 1, pooled_stages: all, head: mlp, dropout: 0.5,
     optimizer: adam, learning_rate: 1e-3, balance: class_weights}
  - {backbone: mobilenet_v3_small, freeze_ratio: 0.2, head: linear, dropout: 0.2,
     optimizer: adam, learning_rate: 6e-4, balance: class_weights}
