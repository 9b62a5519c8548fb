"""Learners that combine predictors."""
