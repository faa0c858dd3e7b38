"""Activation patching: many corrupted runs with some states restored, in one pass."""
