"""Entries with any names, 64-bit iters, extras and bounds."""

from hypothesis import strategies as st

from asv_adapter.records import Entry, Metric

names = st.text(max_size=12) | st.sampled_from(
    ["entry {", "=1+1", "'a", 'a"}\n{', "a/b__c", "..", "# x", "é\u2028"]
)
numbers = st.floats()
metrics = st.builds(Metric, names, numbers, st.none() | numbers, st.none() | numbers)
entries = st.builds(
    Entry,
    names,
    st.integers(-(2**63), 2**63 - 1),
    numbers,
    numbers,
    numbers,
    st.dictionaries(names, numbers | names, max_size=3),
    st.lists(metrics, max_size=3).map(tuple),
)
entry_lists = st.lists(entries, min_size=1, max_size=4, unique_by=lambda entry: entry.name)


def exactly(records):
    """Compares NaN as equal to itself, and -0.0 as different from 0.0."""
    return sorted(repr(entry._replace(extras=sorted(entry.extras.items()))) for entry in records)


def entries_of(document):
    return [
        entry for samples in document.executions.values() for sample in samples for entry in sample.entries
    ]
