"""The report of a diagnosis study."""
