"""Disease risk scores from a biobank's genotypes, retinal images and health records."""
