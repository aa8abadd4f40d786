"""Monte Carlo studies that run identically in Python and R."""
