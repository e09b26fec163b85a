"""The `reader` correction method: re-recognize line images with a fine-tuned Tesseract model."""
