"""The `search` command: a thin layer over the Python API."""
