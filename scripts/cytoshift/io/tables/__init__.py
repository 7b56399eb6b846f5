"""Tables as people save them: text, labels and numbers."""
