"""The report of a response study."""
