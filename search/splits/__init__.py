"""Which patients are tested on, and which fold holds out each of the others."""
