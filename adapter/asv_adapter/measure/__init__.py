"""The measuring path, and the sweeps of `run`."""
