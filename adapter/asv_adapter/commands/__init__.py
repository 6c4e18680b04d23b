"""One thin module per command. Each exposes `command`, and imports what is slow only when it runs."""
