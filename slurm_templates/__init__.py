"""Batch scripts that a site can override."""
