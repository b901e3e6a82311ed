"""Which simulations to run next, and when to stop."""
