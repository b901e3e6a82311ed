"""Presets for campaign.yaml."""
