"""Stock asv: its view of a project, and what answers it while it runs."""
