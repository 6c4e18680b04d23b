"""Code that runs inside measured environments: Python 3.9+, standard library only.

Imports here are relative, because a worker loads this package under a private name. That keeps
it apart from any `asv_adapter` that the measured environment holds.
"""
