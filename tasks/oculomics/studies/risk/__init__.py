"""Genetic, imaging and clinical predictors of a disease, fused."""
