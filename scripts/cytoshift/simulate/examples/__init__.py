"""The studies of `cytoshift example`. Each module's `write` saves the data and returns the config's sections."""
