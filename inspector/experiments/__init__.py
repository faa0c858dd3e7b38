"""Jobs that need both tracing and editing."""
