"""Simulation studies and benchmarks, each one command."""
