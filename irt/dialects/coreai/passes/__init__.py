"""The passes that only Core AI needs."""
