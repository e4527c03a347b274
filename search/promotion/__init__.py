"""Which version is the champion: the gate before a move, and the record of moves."""
