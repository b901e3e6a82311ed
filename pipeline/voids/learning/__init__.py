"""Cosmology from void catalogues, by the moment networks of Wang et al. (2023).

`training_set` or `tree` gathers the catalogues, `search` tunes a network, `train` makes a `model`,
`inference` applies it and `evaluation` scores it. Each of those imports without PyTorch.
"""
