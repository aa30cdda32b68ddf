"""The benchmarks behind `make bench`; docs/performance.md has the method."""
