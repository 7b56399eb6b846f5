"""The results folder. cytoshift changes or removes only files that it wrote, and as it wrote them."""
