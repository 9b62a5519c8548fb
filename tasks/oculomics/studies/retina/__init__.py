"""Retinal images to embeddings, for any study that wants them."""
