"""Scripts that produce the figures in docs/. Run each as `python -m tests.measure.FOLDER.NAME --help`."""
