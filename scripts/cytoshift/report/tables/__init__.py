"""A table is described once (`table`), and reaches the page as plain rows and as data to search (`packing`)."""
