"""Made-up releases with known truth."""
