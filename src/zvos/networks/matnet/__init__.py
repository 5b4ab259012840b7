"""MATNet (Zhou et al., AAAI 2020)."""
