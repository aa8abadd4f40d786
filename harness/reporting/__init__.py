"""results.json, and the reports that are made from it."""
