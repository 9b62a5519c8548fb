"""Many features against many outcomes, in batches."""
