"""Benchmarks. Run them all with `make bench`, or some with `make bench ARGS=NAME`."""
