"""Saved fits: arrays and JSON in one file."""
