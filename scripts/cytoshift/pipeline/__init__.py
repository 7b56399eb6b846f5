"""What Snakemake needs: steps, paths, resources, the output folder and provenance."""
