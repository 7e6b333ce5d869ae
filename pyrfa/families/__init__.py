"""Base models in the terms that users know: parameters, fits and outcome distributions."""
