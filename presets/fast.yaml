# Our recipe for a CPU. It needs PSMAL's train split.
model:
  frame: centred
  inputs: xyz_normals
  eigenpairs: 64
  extractor: {width: 128, blocks: 4, normed: true, dropout: 0}
  features: 64
  turns: 1
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 32, blocks: 3, normed: true, dropout: 0}
  head_input: sums
  cues: [similarity, arrival, partner_arrival, border, partner_border]

sources:
  - {folder: ., up: -y, cuts: {plane: 1}}

holdout: []
validate_every: 1000

anchors:
  steps: 3000
  pieces: 1500
  deformation: 1.0
  optimiser: muon
  rate: 0.003
  weight_decay: 0.05
  augmentation: &turns {rotation: about_y, free_share: 0.4, tilt: 0.14, shift: 0.01}

head:
  steps: 3000
  pieces: 400
  pairs: 700
  deformation: 1.4
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation: *turns
