"""Guided walks through the window, read from data files."""
