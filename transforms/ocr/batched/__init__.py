"""Inference of Tesseract's LSTM network with onnxruntime, for lines with known bounding boxes."""
