# Cosmology from voids in minutes: small gravity-only runs over the ranges of Wang et al. (2023).
# Runs this coarse hold hardly any halos, so their dark matter particles trace the voids.
probe: voids
inputs:
  Omega_m: [0.1, 0.5]
  Omega_b: [0.03, 0.07]
  h: [0.5, 0.9]
  n_s: [0.8, 1.2]
  sigma_8: [0.6, 1.0]
design: {runs: 120}
simulation: {engine: builtin, box_mpc_h: 250, particles: 40}
voids: {tracers: {kind: particles}}
analyses:
  deep_sets: {network: deep_sets}
  histograms: {network: histograms, trials: 8, ranges: {width: [8, 128], layers: [1, 3]}}
