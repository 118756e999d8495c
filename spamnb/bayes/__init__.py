"""Counts, estimators, calibration and decisions. Works on arrays, and knows no mail."""
