"""The command-line tools: thin callers of the Python API."""
