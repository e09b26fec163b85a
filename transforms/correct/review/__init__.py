"""The HTML page for accepting or rejecting logged changes."""
