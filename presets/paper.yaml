# The published recipe. It wants a GPU.
model:
  frame: file
  inputs: xyz
  eigenpairs: 128
  extractor: {width: 128, blocks: 4}
  features: 128
  temperature: 0.1
  neighbours: 64
  head: {width: 16, blocks: 3}
  head_input: ranks

holdout: []
validate_every: 2000

pairs:
  steps: 60000
  optimiser: adam
  rate: 0.001
  halve_every: 100
  losses: {functional_map: 1, overlap: 1, contrastive: 1}
  pruning: source
  augmentation: {rotation: small, noise: 0.01, stretch: 0.1}
