"""`init`: what a repository holds, and the config for it."""
