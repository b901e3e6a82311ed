"""Training tables, Gaussian-process recipes and prediction."""
