"""Ready job files."""
