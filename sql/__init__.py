"""Queries, one table per file, and the code presets."""
