"""Compilation of a paper with pdfTeX, with automatic repair of errors."""
