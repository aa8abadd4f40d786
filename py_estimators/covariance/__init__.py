"""Estimators of location and scatter: a module or a folder for each method."""
