"""Members in, episodes out."""
