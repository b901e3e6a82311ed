"""Data, likelihood, priors, sampling, acquisition and convergence."""
