"""The sections on fates and on expansion."""
