"""Cosmic voids: the Voronoi-watershed finder, its catalogues, and cosmology learnt from them."""
