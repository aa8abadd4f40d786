"""What the methods share: input checks, labels, standardising, results and threads."""
