"""What answers stock asv while it runs."""
