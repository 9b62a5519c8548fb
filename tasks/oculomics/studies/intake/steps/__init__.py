"""Steps import methods late, because a scheduler builds plans without them."""
