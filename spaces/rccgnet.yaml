# RCCGNet, trained from scratch on histopathology patches.
# A value is fixed, a list is a choice, {low, high} is a range, and `when` makes a parameter conditional.
model: rccgnet

params:
  width: [8, 12, 16, 24]
  stages: [2, 3, 4]
  scr: [true, false]
  blocks: {choices: [1, 2], when: {scr: true}}
  gate: {choices: [true, false], when: {scr: true}}
  channel_sharing: {choices: [true, false], when: {scr: true}}
  scr_groups: {choices: [2, 3, 4], when: {channel_sharing: true}}

  learning_rate: {low: 5e-4, high: 8e-3, log: true}
  balance: [none, class_weights, smote]
  stain_jitter: {low: 0, high: 0.3}

# Tried first: the published network, then lighter ones, which get more epochs from the same time.
start:
  - {width: 16, stages: 3, scr: true, blocks: 2, gate: true, channel_sharing: true, scr_groups: 2,
     learning_rate: 2e-3, balance: class_weights, stain_jitter: 0.1}
  - {width: 12, stages: 3, scr: true, blocks: 1, gate: true, channel_sharing: true, scr_groups: 2,
     learning_rate: 3e-3, balance: class_weights, stain_jitter: 0.1}
  - {width: 16, stages: 3, scr: false, learning_rate: 3e-3, balance: smote, stain_jitter: 0.1}
