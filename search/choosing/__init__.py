"""Choosing what to register from out-of-fold predictions, and scoring that choice honestly."""
