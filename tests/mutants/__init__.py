"""Mutation testing of py_estimators. `tox -e mutants -- --help` shows how to run it."""
