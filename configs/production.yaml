# The simulations, data and priors of Rogers & Peiris (2021), with darkforest's best defaults.
# The initial design is small, since chosen runs are worth more than scattered ones.
# alpha reaches the lightest axion in the prior, and one CDM run anchors the other end.
# Get the data with `darkforest data fetch`, or give their folder: data: {name: boera2019, path: DIR}.
based_on: paper
inputs:
  alpha: [0, 0.105]
design:
  runs: 15
  extra_runs: [{alpha: 0}]
simulation: {self_shielding: false}
emulator: {recipe: default}
sampler: {walkers: 64}
propose: {rule: default, batches: [4]}
