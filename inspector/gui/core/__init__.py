"""What all pages share: the session, the worker thread and the open workspace."""
