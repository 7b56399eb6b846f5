# A cytoshift config. Each analysis runs if its section is present: delete those that you do not need.
# Remove the # before a line to use it. Relative paths start from the folder that you run in.
# "cytoshift check config.yaml" tries it out, and "cytoshift example --help" lists whole studies to copy from.

outdir: results
seed: 1
fdr: 0.05 # the share of false findings that you accept

report:
  title: My study
  # facility: Single-cell core

# Which cell types changed in abundance?
composition:
  counts: counts.tsv # a row for each sample, and a column for each cell type
  # cells: cells.csv.gz # in place of counts: a row for each cell, or an .h5ad
  samples: samples.tsv # a row for each sample; not needed if the file above has the columns of the formula
  formula: "~ condition" # with several samples of each donor: "~ condition + (1 | donor)"
  # baseline: {condition: control} # the group to compare with
  # sample_column: sample
  # cell_type_column: cell_type
  # exclude: {cell_type: Doublet}
  # contrasts: pairwise # every group against every other
  # tree: tree.tsv # also test whole lineages

# Which genes changed in a clone, or with a CRISPR guide?
clones:
  matrix: filtered_feature_bc_matrix # a Cell Ranger folder, .h5 or .h5ad; or a list of them
  assignments: clones.tsv # cell, clone. Delete this line to find the guides from their rows of the matrix
  # barcodes: umis.tsv.gz # in place of assignments: raw lineage barcodes, as cell, barcode, umis
  pairs: all # or a table of clone, gene
  # alterations: guides.csv # guide, target; or clone, alteration
  # controls: ["NT*"] # the guides or clones to compare with
  # cells: cells.tsv # a row for each cell, with the columns that the next two lines name
  # covariates: [batch]
  # by: cell_type # also compare within each cell type

# Which clones or guides favour a cell type?
# fates:
#   cells: cells.tsv # cell, sample, cell_type; and clone, if there is no clones section
#   covariates: [sample]

# Which clones grew or shrank? With raw barcodes and no matrix, delete clones and put its barcodes line here.
# expansion:
#   cells: cells.tsv # cell, sample, day; and clone, if there is no clones section
#   formula: "~ day"
#   categorical: [day] # compare the days as groups, not as a steady trend

# How many samples, cells and reads are needed? The study above serves as the pilot.
# power:
#   composition:
#     lfc: [-1, 1] # the log2 fold changes that you hope to find: 1 is a doubling
#   clones:
#     lfc: [-2, -1, 1, 2]
