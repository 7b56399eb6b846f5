"""Power for gene expression: changes are planted in the counts of a study, and tested as the study is."""
