"""Submission discovery, extraction and main file selection."""
