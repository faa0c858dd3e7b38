"""Experiments on real models, for docs/measurements.md."""
