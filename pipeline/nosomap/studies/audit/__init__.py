"""Finds mislabelled samples and subtypes, with psychiatric maps."""
