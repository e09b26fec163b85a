"""The per-paper pipeline and its execution on worker processes. Start at `paper.py`."""
