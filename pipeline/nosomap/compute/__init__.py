"""Where and on how many threads work runs."""
