"""The history of the open workspace."""
