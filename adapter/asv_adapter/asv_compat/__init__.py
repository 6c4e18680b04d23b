"""asv as a library: its config, machines and environments, and every private name of it that we use."""
