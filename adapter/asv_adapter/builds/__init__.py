"""Building a commit and installing it into an asv environment."""
