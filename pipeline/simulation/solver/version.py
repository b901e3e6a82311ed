"""The solver's version. Raise it with any change that moves results."""

ALGORITHM_VERSION = 2

CODE_VERSION = f"darkforest-{ALGORITHM_VERSION}"
