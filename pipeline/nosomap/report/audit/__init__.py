"""The report of a label audit."""
