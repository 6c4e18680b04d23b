"""A project's config and repository, and `init`."""
