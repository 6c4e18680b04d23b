"""Configuration, builds, runs, the store and the plugin. The only importer of asv."""
