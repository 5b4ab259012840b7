"""Scores of several methods as tables, figures and a page: what `score`, `report` and `compare` share."""
