# Our recipe for a CPU, and that of the bundled `psmal-xyz`. Its data is PSMAL's folder.
model:
  frame: centred
  pose: given
  turns: 4
  inputs: xyz_normals
  eigenpairs: 64
  extractor: {width: 128, blocks: 4, normed: true, dropout: 0}
  features: 64
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 32, blocks: 3, normed: true, dropout: 0}
  head_input: sums
  cues: [similarity, arrival, partner_arrival, border, partner_border, spread, landing]

sources:
  - {folder: ., up: -y, joints: 1, cuts: {plane: 1}}

holdout: []
validate_every: 1000

anchors:
  steps: 10000
  pieces: 4000
  deformation: 1.0
  optimiser: muon
  rate: 0.003
  weight_decay: 0.05
  augmentation: &turns {rotation: about_y, free_share: 0.15, tilt: 0.14, shift: 0.01, stretch: 0.1}

head:
  steps: 4000
  pieces: 400
  pairs: 1200
  deformation: 1.4
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation: *turns
