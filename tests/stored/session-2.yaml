format: 2
inputs:
  a: pairs/shapes/a.off
  b: pairs/shapes/b.off
  truth: null
  truth_back: null
  truth_base: null
  scale: null
  clicks: []
  crop_a: ''
  crop_b: ''
  features_a: null
  features_b: null
  swapped: false
  fixes: []
  mirror: false
  ranks: []
  cargo: null
  cargo_from: a
  cargo_file: null
  cargo_base: null
edited: []
columns:
- {map: match.npz, label: saved match}
- {checkpoint: icp}
dataset: null
batch: null
echo: {neighbours: null, temperature: null, neighbourhood: euclidean}
display:
  view: checker
  source: a
  threshold: 0.5
  error_scale: 0.25
  measure: geodesic_distortion
  morph: 1.0
  truth_column: null
  compared: [0, 1]
  only: null
  picked: null
  up: null
  poses: null
  together: true
  zoom: 1.0
  pans:
  - [0.0, 0.0]
  - [0.0, 0.0]
figure:
  layout: methods
  pairs:
  - inputs:
      a: pairs/shapes/a.off
      b: pairs/shapes/b.off
      truth: null
      truth_back: null
      truth_base: null
      scale: null
      clicks: []
      crop_a: ''
      crop_b: ''
      features_a: null
      features_b: null
      swapped: false
      fixes: []
      mirror: false
      ranks: []
      cargo: null
      cargo_from: a
      cargo_file: null
      cargo_base: null
    poses:
    - - [1.0, 0.0, 0.0]
      - [0.0, -1.0, 0.0]
      - [0.0, 0.0, -1.0]
    - - [1.0, 0.0, 0.0]
      - [0.0, -1.0, 0.0]
      - [0.0, 0.0, -1.0]
  views: [colour, echo, overlap, error]
  style: slides
  transparent: false
  width: 2400
  inches: 3.25
  dpi: 120
  labels: true
  scores: true
  legend: true
  notes: true
  cells: false
checksums: {pairs/shapes/a.off: 3e9bcc3ba587abce38e370110c90e203ec6553237f38b9198cf6db3622dbd020,
  pairs/shapes/b.off: db70d59089d7f94656c6f3341900509405a14ec3d43750f576fdc0e4b97dae9c,
  match.npz: 4f331741f99b66301bc0aa5c952bda0df9494ee952287485ddbdf4bf9944b2a7}
