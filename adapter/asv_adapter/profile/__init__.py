"""The scope and op views, and the difference between two profiles."""
