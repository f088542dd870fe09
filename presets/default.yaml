# The recipe of the bundled `default`: any two scans of one thing, or of two things of a kind.
# Its data is a folder that holds zoo/, tosca/ and psmal/.
model:
  frame: centred
  temperature: 0.03
  neighbours: 32
  scans: {body_plan: bodies}

sources:
  - {folder: zoo/quaternius, share: 27}
  - {folder: zoo/mesh2motion, share: 13}
  - {folder: zoo/webxr, share: 4, stranger: true}
  - {folder: zoo/odedstein, share: 7, stranger: true}
  - {folder: zoo/ict_facekit, share: 3, stranger: true}
  - {folder: tosca/michael, share: 5}
  - {folder: tosca/centaur, share: 1.67}
  - {folder: tosca/horse, share: 1.67}
  - {folder: tosca/wolf, share: 1.67}
  - {folder: psmal/train, share: 5}
  - {generated: true, share: 31, stranger: true}
  - {folder: tosca/david, share: 10}
  - {folder: tosca/dog, share: 10}

validate_every: 1000

copies:
  steps: 10000
  batch: 3
  vertices: 575
  optimiser: muon
  rate: 0.003
  weight_decay: 0.02

judge: {steps: 2500, pairs: 1300, rate: 0.003, weight_decay: 0.3}
head: {steps: 8000, pairs: 1300, rate: 0.004, weight_decay: 0.02}

calibration:
  steps: 3000
  pairs: 440
  rate: 0.02
  weight_decay: 0.01
  subjects:
    - david
    - dog/dog
    - dinosaurs
    - enemies
    - modular
    - fish-Dolphin
    - fish-Fish1
    - fish-Manta_ray
    - fish-Shark
    - quaternius/fish-Whale
    - odedstein/cat
    - hammer
    - penguin
