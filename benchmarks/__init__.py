"""Measurements of speed and quality. Run ``python -m benchmarks --help``."""
