# `psmal-xyz`, tuned on new pieces with DINOv2's features beside its coordinates. Its data is PSMAL's folder.
seed: 1
start_from: psmal-xyz

model:
  frame: centred
  pose: level
  turns: 2
  inputs: xyz_normals
  dino: {setting: quick, up: -y}
  eigenpairs: 64
  extractor: {width: 128, blocks: 4, normed: true, regions: 32, dropout: 0}
  features: 64
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 48, blocks: 3, normed: true, dropout: 0}
  head_input: sums
  cues: [similarity, arrival, partner_arrival, border, partner_border, spread, landing]

sources:
  - {folder: ., up: -y, joints: 1, parts: 3, cuts: {plane: 0.94, full: 0.06}}

validate_every: 1000

anchors:
  steps: 3000
  pieces: 2000
  deformation: 1.0
  optimiser: muon
  rate: 0.0005
  weight_decay: 0.05
  augmentation: &turns {rotation: none, free_share: 0.05, tilt: 0.2, shift: 0.01, stretch: 0.1, dropped_channels: 0.5}

head:
  steps: 1500
  pieces: 250
  pairs: 800
  complete: 0.08
  deformation: 1.4
  optimiser: muon
  rate: 0.0007
  weight_decay: 0.05
  augmentation: *turns
