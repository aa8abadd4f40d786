"""One spec for each method."""
