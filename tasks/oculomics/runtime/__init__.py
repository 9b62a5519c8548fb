"""Plans, keys, the store, and running steps."""
