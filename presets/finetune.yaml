# Teaches a checkpoint a folder of your own complete meshes, whether or not they are registered.
# With no 'model', it takes that of the checkpoint. A model of scans deforms, cuts and scans the meshes in its own
# way, so 'joints', 'cuts', 'pieces' and 'augmentation' are for the others, such as `bodies`.
start_from: default

sources:
  - folder: .
    joints: 3
    cuts: {plane: 40, view: 30, patch: 15, holes: 5, full: 10, remeshed: 0.4, rough: 0.3}

holdout: []
validate_every: 250
validation_pairs: 20

copies:
  steps: 600
  pieces: 320
  rehearsal: 1
  optimiser: muon
  rate: 0.0015
  weight_decay: 0.01
  augmentation: {rotation: none, free_share: 0.05, tilt: 0.2, shift: 0.01, stretch: 0.1}

head:
  steps: 500
  pieces: 100
  pairs: 160
  deformation: 1.2
  optimiser: muon
  rate: 0.001
  weight_decay: 0.01
  augmentation: {rotation: none}
