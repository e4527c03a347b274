"""From a whole slide to tiles of clean tissue."""
