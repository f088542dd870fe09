# The extractor of `psmal-xyz`, with a new head that sees the echo and nothing else. Its data is PSMAL's folder.
start_from: psmal-xyz

model:
  frame: centred
  pose: level
  turns: 2
  inputs: xyz_normals
  eigenpairs: 64
  extractor: {width: 128, blocks: 4, normed: true, regions: 32, dropout: 0}
  features: 64
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 64, blocks: 4, normed: true, dropout: 0}
  head_input: sums
  cues: []

sources:
  - {folder: ., up: -y, joints: 1, parts: 3, cuts: {plane: 0.94, full: 0.06}}

validate_every: 2000

head:
  steps: 6000
  pieces: 500
  pairs: 2000
  complete: 0.08
  deformation: 1.4
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation: {rotation: none, free_share: 0.05, tilt: 0.2, shift: 0.01, stretch: 0.1}
