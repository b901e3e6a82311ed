# The simulations, data and priors of Rogers & Peiris (2021), with darkforest's best defaults.
# alpha reaches the lightest axion in the prior, and one CDM run anchors the other end.
# Get the data with `darkforest data fetch`, or give their folder: data: {name: boera2019, path: DIR}.
based_on: paper
inputs:
  alpha: [0, 0.105]
design:
  extra_runs: [{alpha: 0}]
simulation: {self_shielding: false}
emulator: {recipe: default}
sampler: {walkers: 64}
