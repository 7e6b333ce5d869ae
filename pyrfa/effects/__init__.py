"""Model-based forests: personalised effects."""
