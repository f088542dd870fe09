format: 3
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
  overlap_a: {added: '', removed: ''}
  overlap_b: {added: '', removed: ''}
  before: null
  cargo: null
  cargo_from: a
  cargo_file: null
  cargo_base: null
edited: []
columns:
- {map: match.npz, label: saved match}
dataset: null
batch: null
echo: {neighbours: null, temperature: null, neighbourhood: euclidean}
display:
  view: checker
  source: a
  threshold: 0.5
  error_scale: 0.25
  echo_scale: null
  measure: geodesic_distortion
  morph: 1.0
  palette: dusk
  checks: 20.0
  lines: 36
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
  pairs: []
  views: [colour, echo, overlap, error]
  style: paper
  transparent: false
  width: 400
  inches: null
  dpi: 350
  points: 9.0
  labels: true
  scores: true
  legend: true
  notes: true
  cells: false
  look: glossy
  light: [30.0, 50.0]
  back: '#b9a692'
  shadow: true
  outline: true
  ghost: true
  bodies:
  - {pair: null, side: a, file: poses/pose0.off}
  texture: numbers
  insets:
  - {pair: null, side: a, vertex: 7, reach: 0.16}
  rows:
  - {name: a and b, title: Dogs, hidden: false}
  columns:
  - {name: saved match, title: Ours, hidden: false}
  - {name: Truth, title: null, hidden: true}
  bold: true
  motion: morph
  seconds: 6.0
  video_width: 1920
checksums: {pairs/shapes/a.off: 3e9bcc3ba587abce38e370110c90e203ec6553237f38b9198cf6db3622dbd020,
  pairs/shapes/b.off: db70d59089d7f94656c6f3341900509405a14ec3d43750f576fdc0e4b97dae9c,
  match.npz: 4f331741f99b66301bc0aa5c952bda0df9494ee952287485ddbdf4bf9944b2a7, poses/pose0.off: 7b41d98d46f6d2c7ed8a5729e25f97b6b02f168fefd5fa94a6036851bf03dfce}
