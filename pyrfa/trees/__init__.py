"""Tree kernels: test-based trees, regression trees, forest weights and random streams."""
