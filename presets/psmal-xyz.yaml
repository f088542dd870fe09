# The recipe of the bundled `psmal-xyz`: `fast`, for longer and with mirror images. Its data is PSMAL's folder.
model:
  frame: centred
  pose: level
  turns: 2
  inputs: xyz_normals
  eigenpairs: 64
  extractor: {width: 128, blocks: 4, normed: true, regions: 32, dropout: 0}
  features: 64
  mirror: true
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 80, blocks: 4, normed: true, dropout: 0}
  head_input: sums
  cues: [similarity, arrival, partner_arrival, border, partner_border, spread, landing]

sources:
  - {folder: ., up: -y, joints: 1, parts: 3, cuts: {plane: 0.94, full: 0.06}}

holdout: []
validate_every: 2000

anchors:
  steps: 20000
  pieces: 5500
  deformation: 1.3
  optimiser: muon
  rate: 0.003
  weight_decay: 0.05
  augmentation: &turns {rotation: none, free_share: 0.05, tilt: 0.2, shift: 0.01, stretch: 0.1}

head:
  steps: 8000
  pieces: 600
  pairs: 4200
  complete: 0.08
  deformation: 1.6
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation: *turns
