"""The compiled loops. They check nothing and allocate nothing: callers pass valid input and all the memory."""
