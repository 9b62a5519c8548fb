"""The adversarial autoencoder that turns a retinal image into embeddings."""
