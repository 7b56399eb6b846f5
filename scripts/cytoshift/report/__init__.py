"""The HTML report and its figures. It reads finished tables and computes no statistics."""
