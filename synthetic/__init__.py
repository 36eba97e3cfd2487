"""Seeded models, prompts and results, which the tests and the benchmarks both use."""
