"""A correction dictionary learned from word embeddings of uncorrected text.

The published method is that of "OCR scanning errors", an article on Dutch parliamentary records.
"""
