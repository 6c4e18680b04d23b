"""asv's results folder, and the details that are kept beside it."""
