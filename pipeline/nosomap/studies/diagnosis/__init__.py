"""Detect a disorder from the other diagnoses of a patient (Tseng and Yang 2023)."""
