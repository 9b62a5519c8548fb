"""One module per arm, so that a change to one arm's code leaves the others cached."""
