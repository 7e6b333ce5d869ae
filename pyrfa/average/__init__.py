"""Random Forest Adjustment: the average effect."""
