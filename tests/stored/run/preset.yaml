format: 1
seed: 0
model:
  frame: centred
  inputs: xyz_normals
  dino: null
  eigenpairs: 12
  extractor:
    width: 8
    blocks: 2
    normed: true
    regions: 3
    dropout: 0.2
  features: 8
  pose: level
  turns: 2
  compass: true
  temperature: 0.03
  neighbours: 128
  head:
    width: 8
    blocks: 2
    normed: true
    regions: 3
    dropout: 0.2
  head_input: sums
  cues:
  - similarity
  - arrival
  - partner_arrival
  - border
  - partner_border
  - spread
  - landing
  attention: null
start_from: null
sources:
- folder: .
  procedural: 0
  share: 1.0
  cuts:
    plane: 0.94
    view: 0.0
    patch: 0.0
    holes: 0.0
    full: 0.06
    remeshed: 0.0
    rough: 0.0
  joints: 1
  bend: 0.3
  parts: 3
  crop: []
  mirror: false
  up: -y
  map_base: null
  labelled_by: null
  mapped_by: null
holdout:
- pose2
validate_on: null
validation_pairs: 1
validate_every: 4
anchors:
  steps: 8
  optimiser: muon
  rate: 0.003
  weight_decay: 0.05
  augmentation:
    rotation: none
    free_share: 0.05
    tilt: 0.2
    noise: 0.0
    stretch: 0.1
    shift: 0.01
    dropped_channels: 0.0
  pieces: 4
  deformation: 1.0
  batch: 4
  vertices: 64
  anchors: 16
copies: null
head:
  steps: 4
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation:
    rotation: none
    free_share: 0.05
    tilt: 0.2
    noise: 0.0
    stretch: 0.1
    shift: 0.01
    dropped_channels: 0.0
  pieces: 4
  deformation: 1.4
  batch: 4
  vertices: 64
  pairs: 2
  complete: 0.08
  every_size: true
attention: null
pairs: null
