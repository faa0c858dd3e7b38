"""The tasks, and how their data becomes items."""
