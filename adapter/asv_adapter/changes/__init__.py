"""`compare`, `bisect`, `regressions` and `profile`, on real builds and stored history."""
