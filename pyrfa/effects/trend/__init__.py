"""A sparse Bayesian model of the prognosis and the effects together."""
