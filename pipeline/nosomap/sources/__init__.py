"""Readers and simulators of the files that researchers bring."""
