"""One thin adapter for each rule: read, call the library, write."""
