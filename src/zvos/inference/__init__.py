"""Video in, masks out."""
