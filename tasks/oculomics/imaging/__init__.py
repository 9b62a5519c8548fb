"""Decoding scans, and the networks trained on them."""
