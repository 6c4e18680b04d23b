"""TensorFlow's benchmark API, for environments with or without TensorFlow."""
