"""Checkpoints of training runs, and the comparisons between them that are fair."""
