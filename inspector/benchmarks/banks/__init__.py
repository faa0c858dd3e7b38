"""Clear-answer banks, and their review."""
