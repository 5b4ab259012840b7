dataset: visal
root: null
options: {encoding: null}
edges: null
