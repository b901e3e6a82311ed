"""Jobs as Slurm job arrays."""
