dataset: davis16
root: null
options: {}
edges: null
