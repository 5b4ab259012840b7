dataset: segtrack
root: null
options: {}
edges: null
