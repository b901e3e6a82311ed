"""`python -m darkforest.cli`, which is how jobs start."""

from .main import main

main(prog_name="darkforest")
