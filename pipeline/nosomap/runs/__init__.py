"""Runs the stages that it is given, with checkpoints."""
