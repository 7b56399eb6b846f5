"""Count matrices in every format, and the store that the clone tests read."""
