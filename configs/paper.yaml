# The axion analysis of Rogers & Peiris (2021), with its emulator and its proposal rule.
# For its exact UV background, set simulation.uv_table to examples/TREECOOL_hm_2012 in MP-Gadget.
# Get the data with `darkforest data fetch`, or give their folder: data: {name: boera2019, path: DIR}.
inputs:
  alpha: [0, 0.1]
  beta: [1, 10]
  gamma: [-10, 0]
  heat_amplitude: [0.05, 3.5]
  heat_slope: [-1.3, 0.7]
  z_rei: [6, 15]
  T_rei: [1.5e+4, 4.0e+4]
  n_s: [0.9, 0.995]
  A_s: [1.2e-9, 2.5e-9]
  omega_m: [0.26, 0.33]
design: {runs: 50}
simulation: {engine: mp-gadget, box_mpc_h: 10, particles: 512, self_shielding: true}
spectra: {sightlines: 32000}
emulator: {recipe: paper}
analyses:
  axion:
    model: ula
    data: boera2019
    priors:
      log10_mass: {min: -22, max: -19}
      n_s: {mean: 0.9635, sigma: 0.0057}
      A_s: {mean: 1.8296e-9, sigma: 3.0e-11}
      omega_m: {fixed: 0.3209}
      tau0: {min: 0.75, max: 1.25, mean: 1, sigma: 0.05}
      T0: {max: {4.95: 12000}, mean: {4.95: 8022, 4.58: 7651, 4.24: 8673}, sigma: 3000, max_step: 5000}
      gamma_igm: {min: 0.8}
      u0: {max: {4.95: 12, 4.58: 18, 4.24: 18}, max_step: 10}
sampler: {walkers: 150}
propose: {rule: paper, batches: [5, 5, 5, 2]}
run: {max_rounds: 25}
