"""The editors, one module each."""
