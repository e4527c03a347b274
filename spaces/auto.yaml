# Every family in one search, with an ensemble at the end: the space for your own data.
# Each parameter applies to the families that have it.
model: [transfer, rccgnet, nsrme, cnn, cnn_birnn]

params:
  backbone: [mobilenet_v3_small, efficientnet_b0, resnet18, dinov2_small]
  freeze_ratio: [1, 0.8, 0.6, 0.4, 0.2]
  pooled_stages: {choices: all, when: {freeze_ratio: 1}}
  max_epochs: {choices: 12, when: {freeze_ratio: 1}}
  head: [mlp, linear]
  poses: {choices: 4, when: {model: transfer}}
  views: {choices: 0, when: {model: transfer}}

  width: [12, 16, 24]
  scr: [true, false]
  blocks: {choices: [1, 2], when: {scr: true}}
  branches: {low: 2, high: 6}
  filters: [16, 32]

  learning_rate: {low: 2e-4, high: 5e-3, log: true}
  balance: [class_weights, smote, none]

# Cheap and strong first: heads on frozen features take seconds. The sampler then follows what wins.
start:
  - {model: transfer, backbone: mobilenet_v3_small, freeze_ratio: 1, head: mlp, learning_rate: 1e-3, balance: class_weights}
  - {model: transfer, backbone: mobilenet_v3_small, freeze_ratio: 1, head: linear, learning_rate: 2e-3, balance: class_weights}
  - {model: transfer, backbone: mobilenet_v3_small, freeze_ratio: 0.2, head: linear, learning_rate: 6e-4, balance: class_weights}
  - {model: rccgnet, width: 16, scr: false, learning_rate: 3e-3, balance: class_weights}
  - {model: nsrme, branches: 4, filters: 16, learning_rate: 2e-3, balance: class_weights}
  - {model: rccgnet, width: 12, scr: true, blocks: 1, learning_rate: 3e-3, balance: smote}

ensemble:
  methods: [vote, mean, weighted, stacking]
