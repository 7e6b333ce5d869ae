"""Node models: what a tree fits in each node to get its scores."""
