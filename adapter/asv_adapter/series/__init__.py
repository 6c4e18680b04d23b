"""From reported entries to asv's benchmarks: the catalog, names, units and selection."""
