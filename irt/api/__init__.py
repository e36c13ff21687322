"""The calls that scripts make. `irt` itself exports them."""
