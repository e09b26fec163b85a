"""OCR of page images with Tesseract."""
