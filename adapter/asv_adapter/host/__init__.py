"""Holds only the plugin's entry, because users' configs name it by this path."""
