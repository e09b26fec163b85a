"""Batch correction of files, in the current process or on a Beam runner."""
