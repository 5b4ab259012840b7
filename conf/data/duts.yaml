dataset: duts
root: null
options: {}
edges: null
