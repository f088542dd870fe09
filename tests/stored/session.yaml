format: 1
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
  fixes:
  - [0, 129]
  mirror: false
  cargo: labels
  cargo_from: a
  cargo_file: labels.txt
  cargo_base: 0
columns:
- {checkpoint: default}
- {map: match.npz, label: saved match}
dataset: null
echo: {neighbours: null, temperature: null, neighbourhood: euclidean}
display:
  view: colour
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
  layout: current
  pairs: []
  views: [colour, echo, overlap, error]
  style: paper
  transparent: false
  width: 2400
  inches: null
  dpi: 350
  labels: true
  scores: true
  legend: true
  cells: false
checksums: {pairs/shapes/a.off: 3e9bcc3ba587abce38e370110c90e203ec6553237f38b9198cf6db3622dbd020,
  pairs/shapes/b.off: db70d59089d7f94656c6f3341900509405a14ec3d43750f576fdc0e4b97dae9c,
  labels.txt: 0f17790a4da4ba51b911d1811f85413bbff078e277f3fc04c9779fb147469f37, match.npz: 4f331741f99b66301bc0aa5c952bda0df9494ee952287485ddbdf4bf9944b2a7,
  default: b277cd60a2ee47ba4087077d18c7157877d8d2ef2c9889ba934a76e3982b7907}
