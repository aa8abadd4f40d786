"""Tests for outliers that keep their level in small samples."""
