"""Video files: reading their frames and sound, and writing new ones."""
