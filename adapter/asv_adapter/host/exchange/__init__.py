"""`export`, `import` and `merge`."""
