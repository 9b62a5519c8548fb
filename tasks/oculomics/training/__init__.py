"""The one trainer, for any network that turns a batch into losses."""
