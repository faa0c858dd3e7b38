"""Speed benchmarks, for docs/performance.md."""
