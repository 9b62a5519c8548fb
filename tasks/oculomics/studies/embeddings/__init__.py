"""The `embeddings` study."""
