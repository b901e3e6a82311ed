"""Errors, safe writes, provenance and the table reader."""
