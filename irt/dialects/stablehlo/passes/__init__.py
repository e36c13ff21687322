"""The passes that only StableHLO needs before it is built."""
