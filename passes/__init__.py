"""The built-in passes: one a file, named after it."""
