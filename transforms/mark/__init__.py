"""Extraction of prose from a parse tree, and insertion of TeX marker commands into the source."""
