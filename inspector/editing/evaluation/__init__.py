"""Judging edits: report cards, generations before and after, and editors side by side."""
