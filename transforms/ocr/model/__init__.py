"""Tesseract's `.traineddata` format: the network, the character set and the word graphs."""
