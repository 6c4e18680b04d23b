"""Where executions come from: Python suites, binaries and hand-written asv benchmarks."""
