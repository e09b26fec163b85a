"""Definitions shared by all layers: records, errors, settings, identifiers and error rates."""
