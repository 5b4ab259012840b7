"""Data set indexes, sampling, augmentation and the data module."""
