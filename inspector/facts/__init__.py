"""Facts with their probes: reading them from files, and asking a model about them."""
