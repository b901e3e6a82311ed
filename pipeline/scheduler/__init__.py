"""Local processes and Slurm behind one interface."""
