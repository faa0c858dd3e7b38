"""The parts of gated ROME."""
