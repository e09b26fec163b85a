"""Readers and writers of OCR layout formats (ALTO, hOCR, PAGE, DjVu) with a shared page model."""
