"""The built-in cosmological solver."""
