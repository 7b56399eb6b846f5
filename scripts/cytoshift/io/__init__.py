"""Files in, checked tables and matrices out."""
