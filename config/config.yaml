# A cytoshift config. Each analysis runs if its section is present: delete those that you do not need.
# Relative paths start from the folder that you run in. "cytoshift check config.yaml" tries it out.

outdir: results
seed: 1
fdr: 0.05

report:
  title: My study
  # facility: Single-cell core

# Which cell types changed in abundance?
composition:
  counts: counts.tsv # samples x cell types, wide or long
  # cells: cells.csv.gz # or one row per cell, or an .h5ad; or a list of such files
  samples: samples.tsv # optional where the covariates stand in counts or cells
  # sample_column: sample
  # cell_type_column: cell_type
  formula: "~ condition" # or, say, "~ condition * sex + age + (1 | donor)"
  # baseline: {condition: control}
  # contrasts: pairwise
  # adjust_for: [age]

# Which genes changed in a clone?
clones:
  matrix: filtered_feature_bc_matrix # Cell Ranger folder, 10x .h5 or .h5ad; or several
  assignments: clones.tsv # cell, clone
  pairs: all # or a table of clone, gene
  # cells: cells.tsv # a row per cell, with the covariates
  # covariates: [batch]
  # controls: [non-targeting]

# How many samples, cells and reads are needed? From the data above, or else from parameters.
# power:
#   clones:
#     lfc: [-2, -1, 1, 2]
#     clone_size: [5, 20]
#     n_clones: 100
#   composition:
#     lfc: [1, 2]
#     samples: [3, 5, 8, 12, 20, 32]
