"""The pass manager: finding passes by name, reading pipeline text, and running its steps."""
