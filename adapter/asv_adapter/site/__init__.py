"""`publish`, and what the plugin adds to asv's site."""
