"""A history of prompts, traces, edits and comparisons, in one file that is read without the model."""
