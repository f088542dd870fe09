# The rival DPFM, on the extractor of `psmal-xyz`. Its data is PSMAL's folder.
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
  head: null
  attention: {width: 64, layers: 2}

sources:
  - {folder: ., up: -y, joints: 1, parts: 3, cuts: {plane: 0.94, full: 0.06}}

validate_every: 2000

attention:
  steps: 5000
  pieces: 500
  pairs: 2000
  complete: 0.08
  deformation: 1.4
  optimiser: muon
  rate: 0.002
  weight_decay: 0.05
  augmentation: {rotation: none, free_share: 0.05, tilt: 0.2, shift: 0.01, stretch: 0.1}
  losses: {functional_map: 0.02, overlap: 1, contrastive: 0.2}
