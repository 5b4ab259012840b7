dataset: segtrack
root: null
options: {encoding: null}
edges: null
