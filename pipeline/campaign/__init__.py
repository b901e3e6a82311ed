"""Configuration, paths, the plan and the stages of a campaign."""
