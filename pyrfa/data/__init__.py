"""Formulas and frames in, typed arrays out."""
