"""The science and the machinery behind the command line."""
