"""What each analysis hands over, and the tables that it writes. The Snakefile reads these, so they import little."""
