"""The config's keys, their defaults and their checks."""
