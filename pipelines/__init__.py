"""The built-in pipelines: one a file, named after it."""
