"""Listings: the graph as passes see it, as text that can be read back."""
