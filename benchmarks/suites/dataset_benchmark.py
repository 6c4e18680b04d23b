"""Input pipelines, in seconds per element: on iterators, and on tf.data where it is installed."""

import importlib.util
import itertools
import random

import asv_adapter

ELEMENTS = 10_000
BATCH_SIZE = 32
SHUFFLE_BUFFER = 1000
# A case's name lists its stages, which mean the same on both sides.
PIPELINES = [(name, name) for name in ("map", "filter", "shuffle", "batch", "filter_map_shuffle_batch")]


def shuffled(elements):
    pick = random.Random(0).randrange
    buffer = list(itertools.islice(elements, SHUFFLE_BUFFER))
    for element in elements:
        index = pick(SHUFFLE_BUFFER)
        yield buffer[index]
        buffer[index] = element


def iterator_pipeline(stages):
    steps = {
        "map": lambda elements: (x * x for x in elements),
        "filter": lambda elements: (x for x in elements if x % 2 == 0),
        "shuffle": shuffled,
        "batch": lambda elements: zip(*[elements] * BATCH_SIZE),
    }
    elements = itertools.count()
    for stage in stages.split("_"):
        elements = steps[stage](elements)
    return elements


def tf_data_pipeline(stages):
    import tensorflow as tf  # Not at the top: the iterator cases would wait seconds for it.

    steps = {
        "map": lambda dataset: dataset.map(lambda x: x * x),
        "filter": lambda dataset: dataset.filter(lambda x: tf.equal(x % 2, 0)),
        "shuffle": lambda dataset: dataset.shuffle(SHUFFLE_BUFFER, seed=0),
        "batch": lambda dataset: dataset.batch(BATCH_SIZE),
    }
    dataset = tf.data.Dataset.range(2**31)
    for stage in stages.split("_"):
        dataset = steps[stage](dataset)
    return dataset


def count(stages):
    return ELEMENTS // BATCH_SIZE if "batch" in stages else ELEMENTS


class Iterators(asv_adapter.DatasetBenchmarkBase, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = PIPELINES

    def benchmark_pipeline(self, stages):
        # A function, since every pass needs a new iterator.
        self.run_and_report_benchmark(lambda: iterator_pipeline(stages), count(stages), stages)


if importlib.util.find_spec("tensorflow"):

    class TfData(asv_adapter.DatasetBenchmarkBase, metaclass=asv_adapter.ParameterizedBenchmark):
        _benchmark_parameters = PIPELINES

        def benchmark_pipeline(self, stages):
            import tensorflow as tf

            self.run_and_report_benchmark(tf_data_pipeline(stages), count(stages), stages)
            with tf.Graph().as_default():
                self.run_and_report_benchmark(tf_data_pipeline(stages), count(stages), stages)


if __name__ == "__main__":
    asv_adapter.main()
