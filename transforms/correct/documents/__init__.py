"""Discover and read text, pair, layout and PDF files."""
