"""History, bisection and export for TensorFlow-style benchmarks, on asv."""
