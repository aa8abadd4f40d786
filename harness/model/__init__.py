"""The terms of a comparison: methods, cases, fields, outcomes, tolerances and verdicts."""
