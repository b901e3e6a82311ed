# The whole loop in a minute or two: a tiny box, the built-in solver and mock data.
inputs:
  alpha: [0, 0.105]
  beta: [5, 6.5]
  gamma: [-3.5, -1]
  heat_amplitude: [0.5, 2.5]
  heat_slope: [-0.8, 0.3]
  z_rei: [7, 11]
design:
  runs: 15
  extra_runs: [{alpha: 0}]
simulation: {engine: builtin, box_mpc_h: 1.5, particles: 16}
spectra: {sightlines: 1000, modes: 7}
analyses:
  axion:
    model: ula
    data:
      mock:
        truth: {log10_mass: -21.3, heat_amplitude: 1.4, heat_slope: -0.25, z_rei: 9}
        relative_error: 0.05
    priors:
      log10_mass: {min: -22, max: -19}
      tau0: {mean: 1, sigma: 0.05}
sampler: {effective_samples: 1000}
propose: {batches: [3]}
run: {max_rounds: 1}
