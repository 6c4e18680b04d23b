"""Runs every comparison, or those named: `python -m peers [TOPIC...]` in benchmarks/."""

import importlib
import sys
from pathlib import Path

from peers import harness

topics = sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef compare(" in path.read_text()
)
if unknown := set(sys.argv[1:]) - set(topics):
    sys.exit(f"There is no topic {min(unknown)}. Choose from: {', '.join(topics)}.")
for topic in sys.argv[1:] or topics:
    print(f"\n# {topic}", flush=True)
    harness.show(importlib.import_module(f"peers.{topic}").compare())
