dataset: davis16
root: null
options: {encoding: null}
edges: null
