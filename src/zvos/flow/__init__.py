"""Optical flow: estimators, files, colour coding and the cache."""
