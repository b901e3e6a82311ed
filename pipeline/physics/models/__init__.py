"""Dark matter models: each maps its own parameters to the shape of the transfer function."""
