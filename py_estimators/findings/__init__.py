"""`find_outliers`: findings that hold on skewed, heavy-tailed, tied and incomplete data."""
