"""Parquet files, their manifests, and the DuckDB session over them."""
