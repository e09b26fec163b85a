"""Evaluation of OCR text and its correction against ground truth."""
