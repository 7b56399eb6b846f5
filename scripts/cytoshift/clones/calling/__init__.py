"""From raw UMI counts to assignments. A tag is a guide or a lineage barcode; an entry is a tag seen in a cell."""
