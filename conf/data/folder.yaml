dataset: folder
root: null
options: {protocol: null, encoding: null}
edges: null
