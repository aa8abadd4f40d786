"""The benchmark: our estimators beside R and the Python peers, on the same data in one run."""
