"""Which genes changed in a clone or guide?

The workflow, the Python API and the power analysis call the same stages:

    design.plan.make_plan                      who is compared with whom (`build_comparison`), and the names
    test.dispersion.dispersion_table
    test.shards.run_shard                      the tests of pairs and alterations
    results.outcome.gather_results             their adjustment, tables and summary; `gather.run_tests` needs no names
    results.checks.null_checks
    results.cell_types.compare_within_types
"""
