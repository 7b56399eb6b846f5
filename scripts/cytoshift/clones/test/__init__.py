"""The test of clone and gene pairs."""
