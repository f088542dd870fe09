# The recipe of the bundled `bodies`: people and four-legged animals, in any pose and cut in any way.
# Its data is a folder that holds psmal/, tosca/ and becos/.
model:
  frame: centred
  pose: principal
  inputs: xyz_normals
  eigenpairs: 64
  extractor: {width: 160, blocks: 4, normed: true, dropout: 0}
  features: 128
  compass: true
  temperature: 0.03
  neighbours: 128
  head: {width: 48, blocks: 3, normed: true, dropout: 0}
  head_input: sums
  cues: [similarity, arrival, partner_arrival, border, partner_border, spread, landing]

sources:
  - folder: psmal/train
    up: -y
    share: 0.42
    joints: 2
    cuts: {plane: 54, view: 34, patch: 6, holes: 2, full: 4, remeshed: 0.25, rough: 0.25}
  - folder: tosca/wolf
    up: +z
    share: 0.07
    labelled_by: psmal-xyz
    mirror: true
    joints: 4
    bend: 0.45
    cuts: &animal {plane: 42, view: 42, patch: 7, holes: 3, full: 6, remeshed: 0.6, rough: 0.4}
  - folder: tosca/horse
    up: +z
    share: 0.10
    mapped_by: tosca/maps/horse_wolf.txt
    mirror: true
    joints: 3
    bend: 0.4
    cuts: *animal
  - procedural: 4
    up: -y
    share: 0.04
    labelled_by: psmal-xyz
    joints: 4
    bend: 0.45
    cuts: *animal
  - folder: tosca/michael
    up: +z
    share: 0.37
    mirror: true
    joints: 3
    bend: 0.4
    cuts: {plane: 20, view: 42, patch: 24, holes: 3, full: 11, remeshed: 0.6, rough: 0.5}

validate_on: becos/partial_partial/val
validation_pairs: 30
validate_every: 5000

anchors:
  steps: 30000
  pieces: 11000
  anchors: 900
  deformation: 1.0
  optimiser: muon
  rate: 0.003
  weight_decay: 0.05
  augmentation: {rotation: none, free_share: 0.05, tilt: 0.25, shift: 0.01, stretch: 0.12}

head:
  steps: 10000
  pieces: 1000
  pairs: 3000
  deformation: 1.3
  optimiser: muon
  rate: 0.004
  weight_decay: 0.05
  augmentation: {rotation: none}
