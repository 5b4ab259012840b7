dataset: duts
root: null
options: {encoding: null}
edges: null
