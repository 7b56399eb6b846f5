$schema: https://json-schema.org/draft/2020-12/schema
$defs:
  Analysis:
    additionalProperties: false
    properties:
      real_labels:
        default: []
        description: Labels that are meant as they stand, though they look missing (`NA`) or like another (`a` beside `A`).
        items:
          type: string
        title: Real Labels
        type: array
      subset:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Keep only the samples or cells with these values, such as `{tissue: [blood, marrow]}` or `{lineage:
          T}`.'
        title: Subset
        type: object
      exclude:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Leave out the samples or cells with these values, such as `{cell_type: Doublet}` or `{sample: S3}`.'
        title: Exclude
        type: object
      sample_column:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        default: sample
        description: Column that names the sample, or several that do so together.
        title: Sample Column
      cell_type_column:
        default: cell_type
        description: Column that names the cell type, in `cells` or in long `counts`.
        title: Cell Type Column
        type: string
      count_column:
        default: count
        description: Column of counts, in long `counts`.
        title: Count Column
        type: string
      ignore_columns:
        default: []
        description: Columns of numbers in wide `counts` that are neither cell types nor in the formula.
        items:
          type: string
        title: Ignore Columns
        type: array
      numeric:
        default: []
        description: Columns of whole numbers to fit as slopes, though they look like identifiers.
        items:
          type: string
        title: Numeric
        type: array
      counts:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of samples x cell types, wide or long.
        title: Counts
      cells:
        anyOf:
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `counts`: a table with one row per cell, or an `.h5ad`, `.h5mu` or `.zarr`; or a list of
          them.'
        title: Cells
      samples:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of covariates, one row per sample. Optional where they stand in `counts` or `cells`.
        title: Samples
      tree:
        anyOf:
        - items:
            type: string
          type: array
        - format: path
          type: string
        - type: 'null'
        default: null
        description: 'Lineages to test: a table with columns from coarse to fine, ending in the cell type; or columns of `cells`.'
        title: Tree
      formula:
        description: What the mix of cell types may depend on, such as `~ group` or `~ group * time + (1 + time | donor)`.
        title: Formula
        type: string
      model:
        default: overdispersed
        description: '`multinomial` is the published model. It ignores variation between samples, and so gives false findings.'
        enum:
        - overdispersed
        - multinomial
        title: Model
        type: string
      categorical:
        default: []
        description: Columns of numbers to treat as categories.
        items:
          type: string
        title: Categorical
        type: array
      chains:
        default: 4
        description: Independent runs of the fit (Markov chains), which must agree. Each is a job.
        maximum: 64
        minimum: 2
        title: Chains
        type: integer
      draws:
        anyOf:
        - const: auto
          type: string
        - maximum: 100000
          minimum: 20
          type: integer
        default: auto
        description: Draws kept from each chain. `auto` is 600 to 1,000, by the size of the study.
        title: Draws
      max_attempts:
        default: 3
        description: How often to sample until the chains converge. Each attempt ends with twice the draws of the one before.
        maximum: 5
        minimum: 1
        title: Max Attempts
        type: integer
      baseline:
        additionalProperties:
          type: string
        default: {}
        description: Each covariate's level to compare with. Otherwise its first level.
        title: Baseline
        type: object
      levels:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: Order of a covariate's levels in tables and figures. Otherwise alphabetical.
        title: Levels
        type: object
      contrasts:
        anyOf:
        - enum:
          - baseline
          - pairwise
          - rest
          type: string
        - items:
            $ref: '#/$defs/NamedContrast'
          type: array
        default: baseline
        description: Each level against its baseline, all pairs of levels, each against the mean of the rest, or a list.
        title: Contrasts
      adjust_for:
        default: []
        description: Terms of the formula to allow for but not report, such as `[batch]`.
        items:
          type: string
        title: Adjust For
        type: array
      per:
        additionalProperties:
          exclusiveMinimum: 0
          type: number
        default: {}
        description: 'Unit of a numeric covariate''s effect, such as `{age: 10}`. Otherwise 1.'
        title: Per
        type: object
    required:
    - formula
    title: Analysis
    type: object
  ClonePowerSection:
    additionalProperties: false
    properties:
      cells:
        default: 5000
        description: Cells, where there is no matrix to model.
        maximum: 20000000
        minimum: 10
        title: Cells
        type: integer
      genes:
        default: 5000
        description: Genes, where there is no matrix.
        maximum: 100000
        minimum: 2
        title: Genes
        type: integer
      depth:
        default: 8000
        description: A cell's median total count, where there is no matrix.
        exclusiveMinimum: 0
        maximum: 1000000.0
        title: Depth
        type: number
      depth_sd:
        default: 0.45
        description: SD of the log of that total.
        maximum: 5
        minimum: 0
        title: Depth Sd
        type: number
      share_sd:
        default: 1.9
        description: SD of the log of the genes' shares of it.
        maximum: 5
        minimum: 0
        title: Share Sd
        type: number
      theta:
        default: 8
        description: The genes' median negative-binomial theta, where there is no matrix.
        exclusiveMinimum: 0
        title: Theta
        type: number
      theta_sd:
        default: 0.7
        description: SD of log theta.
        maximum: 5
        minimum: 0
        title: Theta Sd
        type: number
      lfc:
        default:
        - -2
        - -1
        - 1
        - 2
        description: Log2 fold changes to try.
        items:
          maximum: 10
          minimum: -30
          type: number
        maxItems: 30
        minItems: 1
        title: Lfc
        type: array
      clone_size:
        anyOf:
        - items:
            maximum: 20000000
            minimum: 1
            type: integer
          maxItems: 2
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: Cells in the smallest and in the largest clone or target. Otherwise the study's own, or 5 to 20.
        title: Clone Size
      n_clones:
        anyOf:
        - maximum: 100000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Number of clones, or of a screen's targets. Otherwise the study's own, or 100.
        title: N Clones
      min_mu:
        default: 1
        description: Power is that of the genes with at least this mean count, except in the table by expression.
        minimum: 0
        title: Min Mu
        type: number
      real_share:
        anyOf:
        - maximum: 1
          minimum: 0
          type: number
        - type: 'null'
        default: null
        description: The share of tested pairs that really change. Otherwise as many as the study found, or 0.002.
        title: Real Share
      genes_per_lfc:
        anyOf:
        - exclusiveMinimum: 0
          type: integer
        - type: 'null'
        default: null
        description: 'In place of `real_share`: the genes that each clone changes by each `lfc`. 20 if only `null_genes` is
          given.'
        title: Genes Per Lfc
      null_genes:
        anyOf:
        - minimum: 0
          type: integer
        - type: 'null'
        default: null
        description: 'The unchanged genes that each clone is tested for. Otherwise the study''s own, or all genes; but 100
          if

          `genes_per_lfc` is given.'
        title: Null Genes
      clone_sd:
        anyOf:
        - maximum: 5
          minimum: 0
          type: number
        - type: 'null'
        default: null
        description: SD of the differences in log expression that clones inherit. Otherwise the study's own, or none.
        title: Clone Sd
      relative_depths:
        default:
        - 0.5
        - 1
        - 2
        description: Sequencing depths to try, as multiples of the matrix's or of `depth`.
        items:
          exclusiveMinimum: 0
          maximum: 100
          type: number
        maxItems: 30
        minItems: 1
        title: Relative Depths
        type: array
      sequencing_share:
        default: 0.5
        description: The share of a cell's cost that is sequencing, at the present depth.
        exclusiveMaximum: 1
        exclusiveMinimum: 0
        title: Sequencing Share
        type: number
      moi:
        anyOf:
        - maximum: 100
          minimum: 0.01
          type: number
        - type: 'null'
        default: null
        description: 'For a screen: the multiplicity of infection, before cells are selected. Otherwise the study''s own.'
        title: Moi
      matrix:
        anyOf:
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: A matrix to plan with, where there are no clones yet. Otherwise the study of the `clones` section.
        title: Matrix
    title: ClonePowerSection
    type: object
  Clones:
    additionalProperties: false
    properties:
      layer:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'Where an `.h5ad` keeps its counts: `X`, `raw` or a layer''s name. Otherwise the place that has counts.'
        title: Layer
      feature_type:
        default: Gene Expression
        description: The rows to test, such as `Antibody Capture`; or a modality of an `.h5mu`.
        title: Feature Type
        type: string
      matrix:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        description: A counting tool's folder, or a `.h5`, `.h5ad`, `.h5mu` or `.zarr`; or several, listed or by name.
        title: Matrix
      genome:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The genome to read from a matrix that holds the genes of several.
        title: Genome
      gene_column:
        default: gene
        description: Column that names the gene, by ID or by symbol.
        title: Gene Column
        type: string
      real_labels:
        default: []
        description: Labels that are meant as they stand, though they look missing (`NA`) or like another (`a` beside `A`).
        items:
          type: string
        title: Real Labels
        type: array
      cell_column:
        default: cell
        description: Column that names the cell, by its cell barcode, in `assignments` and `cells`.
        title: Cell Column
        type: string
      library_column:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Column that names each cell's library. Otherwise it is told from the files, barcodes and usual columns.
        title: Library Column
      covariates:
        default: []
        description: Columns of `cells`, or of the `.h5ad`, to adjust for. `library` may be listed without being a column.
        items:
          type: string
        title: Covariates
        type: array
      by_library:
        default: true
        description: Compare clones within their libraries, if those differ in expression.
        title: By Library
        type: boolean
      categorical:
        default: []
        description: Covariates that are numbers but name categories.
        items:
          type: string
        title: Categorical
        type: array
      depth_column:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Column that holds each cell's depth, for targeted panels. Otherwise its total count.
        title: Depth Column
      by:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Column of cell types. Pairs are then also tested within each type, and across types adjusted for type.
        title: By
      cells:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table with a row per cell that holds the covariates or the depth.
        title: Cells
      clone_column:
        default: clone
        description: Column that names the clone, in every table; or a matrix of 0 and 1 in `obsm`.
        title: Clone Column
        type: string
      clone_separator:
        default: auto
        description: What joins several clones or guides in one label, such as `"|"`; or `none`, to keep labels whole.
        minLength: 1
        title: Clone Separator
        type: string
      clone_ids:
        default: auto
        description: Whether an ID names the same clone in every library. Under `auto` it does, except for numbered clonotypes.
        enum:
        - auto
        - shared
        - per_library
        title: Clone Ids
        type: string
      kind:
        anyOf:
        - enum:
          - clones
          - guides
          type: string
        - type: 'null'
        default: null
        description: '`guides` for a CRISPR screen, where a target''s cells are pooled. That is the default for guide calls.'
        title: Kind
      controls:
        default: []
        description: Clones, guides or targets whose cells are the comparison; `*` matches any text. Otherwise all other cells.
        items:
          type: string
        title: Controls
        type: array
      assignments:
        anyOf:
        - format: path
          type: string
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - type: 'null'
        default: null
        description: Table of cell and clone, or one for each library, by its name. Otherwise from the `.h5ad`, or from raw
          UMIs.
        title: Assignments
      pairs:
        anyOf:
        - const: all
          type: string
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of clone (or guide, or target) and gene, or the word `all`.
        title: Pairs
      sites:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: 'In place of `pairs`: a BED file of alteration sites, with the clone in its name field.'
        title: Sites
      annotation:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: The GTF file that goes with `sites`.
        title: Annotation
      window:
        default: 250000
        description: Genes that start within this many bases of a site are tested.
        exclusiveMinimum: 0
        title: Window
        type: integer
      positive_controls:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of clone and gene pairs that are known to change.
        title: Positive Controls
      alterations:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of `clone` and `alteration`, to test with clones as the replicates; or of `guide` and `target`.
        title: Alterations
      min_umis:
        anyOf:
        - exclusiveMinimum: 0
          type: integer
        - type: 'null'
        default: null
        description: A fixed number of UMIs from which a guide or barcode counts. Otherwise stray UMIs are modelled.
        title: Min Umis
      guide_names:
        default: name
        description: Which column of a 10x or Parse list of features names the guides.
        enum:
        - name
        - id
        title: Guide Names
        type: string
      barcode_column:
        default: barcode
        description: Column of `barcodes` that holds the lineage barcode.
        title: Barcode Column
        type: string
      umi_column:
        default: umis
        description: Column of `barcodes` that holds the number of UMIs, or each UMI's sequence.
        title: Umi Column
        type: string
      guide_counts:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a matrix of guide UMIs, or one for each library.'
        title: Guide Counts
      barcodes:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a table or matrix of lineage barcodes'' UMIs, or one for each library.'
        title: Barcodes
      whitelist:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: List of the lineage barcodes that the library holds. Others are misreads, or are left out.
        title: Whitelist
      theta:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - format: path
          type: string
        - type: 'null'
        default: null
        description: 'How steady counts are (negative-binomial theta): a number, or a table of `gene` and `theta`. Or estimated.'
        title: Theta
      test:
        default: calibrated
        description: '`decal` is the published Wald test, which misses knock-outs and gives false hits on real counts.'
        enum:
        - calibrated
        - decal
        title: Test
        type: string
      alternative:
        default: two-sided
        description: The direction of change that is tested.
        enum:
        - two-sided
        - less
        - greater
        title: Alternative
        type: string
      min_mu:
        default: 0.05
        description: Skip genes whose mean count per cell is below this.
        minimum: 0
        title: Min Mu
        type: number
      min_n:
        default: 2
        description: Skip clones with fewer cells.
        exclusiveMinimum: 0
        title: Min N
        type: integer
      min_x:
        default: 0
        description: 'Skip pairs whose mean count is below this both in the clone and outside it. 1 under `test: decal`.'
        minimum: 0
        title: Min X
        type: number
      adjust:
        default: BH
        description: How p-values are adjusted, over all pairs together.
        enum:
        - BH
        - BY
        - holm
        - hochberg
        - bonferroni
        - none
        title: Adjust
        type: string
      shards:
        anyOf:
        - const: auto
          type: string
        - maximum: 2000
          minimum: 1
          type: integer
        default: auto
        description: Number of jobs that share the tests. Results do not depend on it.
        title: Shards
    required:
    - matrix
    title: Clones
    type: object
  CompositionPower:
    additionalProperties: false
    properties:
      proportions:
        anyOf:
        - additionalProperties:
            exclusiveMinimum: 0
            type: number
          minProperties: 2
          type: object
        - type: 'null'
        default: null
        description: Each cell type's typical share, in place of a fitted study. Without either, eight types from 35% to 1%.
        title: Proportions
      sd:
        default: 0.3
        description: SD of log abundance between samples, where there is no fitted study.
        maximum: 5
        minimum: 0
        title: Sd
        type: number
      donor_sd:
        default: 0
        description: SD of log abundance between donors, where there is no fitted study.
        maximum: 5
        minimum: 0
        title: Donor Sd
        type: number
      paired:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: Whether every donor gives a sample to each group. Otherwise as in the pilot, or not.
        title: Paired
      samples:
        anyOf:
        - items:
            maximum: 1000
            minimum: 2
            type: integer
          maxItems: 30
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: Numbers of samples a group for the table. Otherwise 3, 5, 8, 12, 20, 32 and the pilot's own.
        title: Samples
      cells:
        anyOf:
        - items:
            maximum: 20000000
            minimum: 1
            type: integer
          maxItems: 30
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: Numbers of cells a sample to try. Otherwise the pilot's median, or 1,000 and 5,000.
        title: Cells
      lfc:
        default:
        - -2
        - -1
        - 1
        - 2
        description: Log2 fold changes to try, in one cell type at a time.
        items:
          maximum: 10
          minimum: -30
          type: number
        maxItems: 30
        minItems: 1
        title: Lfc
        type: array
      cell_types:
        default: []
        description: Types to change. Otherwise each of them.
        items:
          type: string
        title: Cell Types
        type: array
      group:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The pilot's group in which they change. Otherwise, for each type, the one in which it varies most.
        title: Group
      sample_cost:
        default: 2000
        description: What a further sample costs apart from its cells, as the number of cells that cost the same.
        minimum: 0
        title: Sample Cost
        type: number
      replicates:
        anyOf:
        - maximum: 100000
          minimum: 10
          type: integer
        - type: 'null'
        default: null
        description: Simulated studies of each size. Otherwise 100 of the smallest, and down to 40 of larger ones.
        title: Replicates
      pilot:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The named analysis to take proportions and variability from. Otherwise the first, if there is one.
        title: Pilot
    title: CompositionPower
    type: object
  Expansion:
    additionalProperties: false
    properties:
      real_labels:
        default: []
        description: Labels that are meant as they stand, though they look missing (`NA`) or like another (`a` beside `A`).
        items:
          type: string
        title: Real Labels
        type: array
      subset:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Keep only the samples or cells with these values, such as `{tissue: [blood, marrow]}` or `{lineage:
          T}`.'
        title: Subset
        type: object
      exclude:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Leave out the samples or cells with these values, such as `{cell_type: Doublet}` or `{sample: S3}`.'
        title: Exclude
        type: object
      clone_column:
        default: clone
        description: Column that names the clone, in every table; or a matrix of 0 and 1 in `obsm`.
        title: Clone Column
        type: string
      clone_separator:
        default: auto
        description: What joins several clones or guides in one label, such as `"|"`; or `none`, to keep labels whole.
        minLength: 1
        title: Clone Separator
        type: string
      clone_ids:
        default: auto
        description: Whether an ID names the same clone in every library. Under `auto` it does, except for numbered clonotypes.
        enum:
        - auto
        - shared
        - per_library
        title: Clone Ids
        type: string
      cell_column:
        default: cell
        description: Column that names the cell, by its cell barcode, in `cells` and `assignments`.
        title: Cell Column
        type: string
      min_umis:
        anyOf:
        - exclusiveMinimum: 0
          type: integer
        - type: 'null'
        default: null
        description: A fixed number of UMIs from which a guide or barcode counts. Otherwise stray UMIs are modelled.
        title: Min Umis
      guide_names:
        default: name
        description: Which column of a 10x or Parse list of features names the guides.
        enum:
        - name
        - id
        title: Guide Names
        type: string
      barcode_column:
        default: barcode
        description: Column of `barcodes` that holds the lineage barcode.
        title: Barcode Column
        type: string
      umi_column:
        default: umis
        description: Column of `barcodes` that holds the number of UMIs, or each UMI's sequence.
        title: Umi Column
        type: string
      guide_counts:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a matrix of guide UMIs, or one for each library.'
        title: Guide Counts
      barcodes:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a table or matrix of lineage barcodes'' UMIs, or one for each library.'
        title: Barcodes
      whitelist:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: List of the lineage barcodes that the library holds. Others are misreads, or are left out.
        title: Whitelist
      cells:
        default: []
        description: Table with a row for each cell, or an `.h5ad`; or one for each sample. Or that of the section with the
          clones.
        items:
          format: path
          type: string
        title: Cells
        type: array
      assignments:
        anyOf:
        - format: path
          type: string
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - type: 'null'
        default: null
        description: Table of cell and clone, or one for each sample, by its name. Otherwise from `clones`, or a column of
          `cells`.
        title: Assignments
      baseline:
        additionalProperties:
          type: string
        default: {}
        description: Each covariate's level to compare with. Otherwise its first level.
        title: Baseline
        type: object
      levels:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: Order of a covariate's levels in tables and figures. Otherwise alphabetical.
        title: Levels
        type: object
      contrasts:
        anyOf:
        - enum:
          - baseline
          - pairwise
          - rest
          type: string
        - items:
            $ref: '#/$defs/NamedContrast'
          type: array
        default: baseline
        description: Each level against its baseline, all pairs of levels, each against the mean of the rest, or a list.
        title: Contrasts
      adjust_for:
        default: []
        description: Terms of the formula to allow for but not report, such as `[batch]`.
        items:
          type: string
        title: Adjust For
        type: array
      per:
        additionalProperties:
          exclusiveMinimum: 0
          type: number
        default: {}
        description: 'Unit of a numeric covariate''s effect, such as `{age: 10}`. Otherwise 1.'
        title: Per
        type: object
      formula:
        description: 'Covariates, interactions and pairing, as for the composition: `~ day + (1 | donor)`.'
        title: Formula
        type: string
      sample_column:
        anyOf:
        - type: string
        - items:
            type: string
          minItems: 1
          type: array
        default: sample
        description: Column that names the sample, or several that do so together.
        title: Sample Column
      categorical:
        default: []
        description: Columns of numbers to treat as categories, such as `[day]`. Otherwise they get a slope.
        items:
          type: string
        title: Categorical
        type: array
      numeric:
        default: []
        description: Columns of whole numbers to fit as slopes, though they look like identifiers.
        items:
          type: string
        title: Numeric
        type: array
      min_cells:
        default: 5
        description: Skip clones with fewer cells in all samples together.
        exclusiveMinimum: 0
        title: Min Cells
        type: integer
      samples:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of covariates, one row per sample. Optional where they stand in `cells`.
        title: Samples
    required:
    - formula
    title: Expansion
    type: object
  Fates:
    additionalProperties: false
    properties:
      real_labels:
        default: []
        description: Labels that are meant as they stand, though they look missing (`NA`) or like another (`a` beside `A`).
        items:
          type: string
        title: Real Labels
        type: array
      subset:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Keep only the samples or cells with these values, such as `{tissue: [blood, marrow]}` or `{lineage:
          T}`.'
        title: Subset
        type: object
      exclude:
        additionalProperties:
          items:
            type: string
          type: array
        default: {}
        description: 'Leave out the samples or cells with these values, such as `{cell_type: Doublet}` or `{sample: S3}`.'
        title: Exclude
        type: object
      clone_column:
        default: clone
        description: Column that names the clone, in every table; or a matrix of 0 and 1 in `obsm`.
        title: Clone Column
        type: string
      clone_separator:
        default: auto
        description: What joins several clones or guides in one label, such as `"|"`; or `none`, to keep labels whole.
        minLength: 1
        title: Clone Separator
        type: string
      clone_ids:
        default: auto
        description: Whether an ID names the same clone in every library. Under `auto` it does, except for numbered clonotypes.
        enum:
        - auto
        - shared
        - per_library
        title: Clone Ids
        type: string
      cell_column:
        default: cell
        description: Column that names the cell, by its cell barcode, in `cells` and `assignments`.
        title: Cell Column
        type: string
      min_umis:
        anyOf:
        - exclusiveMinimum: 0
          type: integer
        - type: 'null'
        default: null
        description: A fixed number of UMIs from which a guide or barcode counts. Otherwise stray UMIs are modelled.
        title: Min Umis
      guide_names:
        default: name
        description: Which column of a 10x or Parse list of features names the guides.
        enum:
        - name
        - id
        title: Guide Names
        type: string
      barcode_column:
        default: barcode
        description: Column of `barcodes` that holds the lineage barcode.
        title: Barcode Column
        type: string
      umi_column:
        default: umis
        description: Column of `barcodes` that holds the number of UMIs, or each UMI's sequence.
        title: Umi Column
        type: string
      guide_counts:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a matrix of guide UMIs, or one for each library.'
        title: Guide Counts
      barcodes:
        anyOf:
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - items:
            format: path
            type: string
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: 'In place of `assignments`: a table or matrix of lineage barcodes'' UMIs, or one for each library.'
        title: Barcodes
      whitelist:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: List of the lineage barcodes that the library holds. Others are misreads, or are left out.
        title: Whitelist
      cells:
        default: []
        description: Table with a row for each cell, or an `.h5ad`; or one for each sample. Or that of the section with the
          clones.
        items:
          format: path
          type: string
        title: Cells
        type: array
      assignments:
        anyOf:
        - format: path
          type: string
        - additionalProperties:
            format: path
            type: string
          minProperties: 1
          type: object
        - type: 'null'
        default: null
        description: Table of cell and clone, or one for each sample, by its name. Otherwise from `clones`, or a column of
          `cells`.
        title: Assignments
      cell_type_column:
        default: cell_type
        description: Column of `cells` that names the cell type.
        title: Cell Type Column
        type: string
      covariates:
        anyOf:
        - items:
            type: string
          type: array
        - type: 'null'
        default: null
        description: Compare only cells that agree in these columns. Otherwise those that name samples, batches or donors.
        title: Covariates
      controls:
        default: []
        description: Clones, guides or targets whose cells are the comparison; `*` matches any text. Otherwise all other cells.
        items:
          type: string
        title: Controls
        type: array
      kind:
        anyOf:
        - enum:
          - clones
          - guides
          type: string
        - type: 'null'
        default: null
        description: '`guides` for a CRISPR screen, where a target''s cells are pooled. That is the default for guide calls.'
        title: Kind
      min_cells:
        default: 2
        description: Skip clones with fewer cells.
        exclusiveMinimum: 0
        title: Min Cells
        type: integer
      alterations:
        anyOf:
        - format: path
          type: string
        - type: 'null'
        default: null
        description: Table of `clone` and `alteration`, to test with clones as the replicates; or of `guide` and `target`.
        title: Alterations
    title: Fates
    type: object
  NamedAnalyses:
    additionalProperties: false
    properties:
      analyses:
        additionalProperties:
          $ref: '#/$defs/Analysis'
        description: Several analyses by name. Each takes any key above, and inherits those that stand beside `analyses`.
        maxProperties: 100
        minProperties: 1
        title: Analyses
        type: object
    required:
    - analyses
    title: NamedAnalyses
    type: object
  NamedContrast:
    additionalProperties: false
    properties:
      term:
        description: A categorical covariate.
        title: Term
        type: string
      level:
        description: The level of interest, or a list of levels to average.
        items:
          type: string
        minItems: 1
        title: Level
        type: array
      baseline:
        description: The level that it is compared with, or a list of levels to average.
        items:
          type: string
        minItems: 1
        title: Baseline
        type: array
      within:
        additionalProperties:
          type: string
        default: {}
        description: 'Levels at which other covariates are held, such as `{sex: Female}`.'
        title: Within
        type: object
    required:
    - term
    - level
    - baseline
    title: NamedContrast
    type: object
  Power:
    additionalProperties: false
    properties:
      clones:
        anyOf:
        - $ref: '#/$defs/ClonePowerSection'
        - type: 'null'
        default: null
        description: 'Power for gene expression: that of the `clones` section''s study, if there is one.'
      composition:
        anyOf:
        - $ref: '#/$defs/CompositionPower'
        - type: 'null'
        default: null
        description: 'Power for cell-type abundance: that of the `composition` section''s study, if there is one.'
    title: Power
    type: object
  Report:
    additionalProperties: false
    properties:
      title:
        default: cytoshift report
        description: The project's title.
        title: Title
        type: string
      facility:
        default: ''
        description: The facility's name.
        title: Facility
        type: string
    title: Report
    type: object
additionalProperties: false
properties:
  seed:
    default: 1
    description: Fixes the run's random numbers, so that it can be repeated exactly.
    minimum: 0
    title: Seed
    type: integer
  fdr:
    default: 0.05
    description: 'False discovery rate: the limit on adjusted p-values.'
    exclusiveMaximum: 1
    exclusiveMinimum: 0
    title: Fdr
    type: number
  outdir:
    default: results
    description: Folder for the results.
    format: path
    title: Outdir
    type: string
  cmdstan:
    anyOf:
    - format: path
      type: string
    - type: 'null'
    default: null
    description: An installed CmdStan, 2.37 or later. Otherwise the `CMDSTAN` variable, or else one is fetched.
    title: Cmdstan
  report:
    $ref: '#/$defs/Report'
    description: What the report is headed with.
  composition:
    anyOf:
    - oneOf:
      - $ref: '#/$defs/Analysis'
      - $ref: '#/$defs/NamedAnalyses'
    - type: 'null'
    default: null
    description: Which cell types changed in abundance?
    title: Composition
  clones:
    anyOf:
    - $ref: '#/$defs/Clones'
    - type: 'null'
    default: null
    description: Which genes changed in a clone?
  fates:
    anyOf:
    - $ref: '#/$defs/Fates'
    - type: 'null'
    default: null
    description: Which clones or guides favour a cell type?
  expansion:
    anyOf:
    - $ref: '#/$defs/Expansion'
    - type: 'null'
    default: null
    description: Which clones grew or shrank between conditions?
  power:
    anyOf:
    - $ref: '#/$defs/Power'
    - type: 'null'
    default: null
    description: How many samples, cells and reads are needed?
title: Config
type: object
