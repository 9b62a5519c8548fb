"""What every study starts with: validation, genotype QC, scans, the cohort and its split."""
