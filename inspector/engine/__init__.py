"""One engine under the window, the command line and the API. It runs requests, which are plain data."""
