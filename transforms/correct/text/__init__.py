"""Tokenization and word lists."""
