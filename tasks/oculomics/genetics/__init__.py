"""Genotype QC, association, LD, LDpred and scoring."""
