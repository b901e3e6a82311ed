"""Simulation folders: their inputs, their two engines and their snapshots."""
