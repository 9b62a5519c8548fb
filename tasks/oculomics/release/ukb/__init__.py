"""UK Biobank's own files."""
