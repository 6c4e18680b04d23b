"""Starting programs so that none outlives us, and waiting for them."""
