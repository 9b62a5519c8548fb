"""Colour photographs of the retina: their field of view, their quality and their vessels."""
