"""The built-in spaces, installed as `search.spaces`."""
