"""The findings and their limits, in plain sentences. The report and the terminal both open with them."""
