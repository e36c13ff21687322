"""The passes that only MIL needs before it is built."""
