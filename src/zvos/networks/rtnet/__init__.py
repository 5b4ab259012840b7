"""RTNet (Ren et al., CVPR 2021)."""
