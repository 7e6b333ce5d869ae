"""Out-of-sample predictions of the treatment and the outcome."""
