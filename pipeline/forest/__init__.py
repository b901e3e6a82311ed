"""Mock spectra, flux power and the thermal state of the gas."""
