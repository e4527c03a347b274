"""Planning, proposing, placing and pruning trials."""
