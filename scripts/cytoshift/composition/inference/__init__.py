"""From draws to what is reported."""
