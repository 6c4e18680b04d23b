"""A project: its config, its suites and its repository."""
