"""Alignment of OCR characters with ground truth elements."""
