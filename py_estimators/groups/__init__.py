"""Tables whose rows fall into known groups: discriminant analysis, and tests of the groups' means."""
