"""Verification of TeX source text against PDF glyphs, and sentence segmentation."""
