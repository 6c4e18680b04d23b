"""The results folder: one append-only record of runs, and asv's files as a view of it.

`reading.Reader` is the way to read it, and `writing.Store` the way to add to it.
"""
