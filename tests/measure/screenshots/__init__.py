"""Pictures of the window: for the manual, and for looking over."""
