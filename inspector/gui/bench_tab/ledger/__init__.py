"""The pages for checkpoints, their scores and banks."""
