"""Fine-tune Tesseract's network on line images."""
