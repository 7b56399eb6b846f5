"""The report's section on the calling of guides and clones."""
