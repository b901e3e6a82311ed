# All ten inputs at workstation resolution, with the built-in solver and mock data.
# It rehearses a production campaign; its simulations are too coarse for real data.
based_on: production
simulation: {engine: builtin, box_mpc_h: 2.5, particles: 32}
spectra: {sightlines: 4000, modes: 11}
analyses:
  axion:
    data:
      mock: {truth: {log10_mass: -21.2, heat_amplitude: 1.5, heat_slope: -0.3}, relative_error: 0.1}
run: {max_rounds: 15, direct_test: true}
