"""Users' data files, read as tables."""
