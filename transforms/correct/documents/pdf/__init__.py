"""Read a PDF's text layer as pages."""
