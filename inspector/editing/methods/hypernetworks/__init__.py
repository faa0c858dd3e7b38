"""The networks behind KE and MEND, and their training."""
