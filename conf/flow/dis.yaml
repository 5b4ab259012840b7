kind: dis
size: 160 # the short side at which it is solved
patch_stride: 4
iterations: 12
refinements: 3
