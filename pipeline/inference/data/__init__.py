"""Measured and mock flux power spectra, with their cuts and nuisance terms."""
