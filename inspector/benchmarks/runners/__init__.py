"""The jobs that put a task to a model. Only they need torch."""
