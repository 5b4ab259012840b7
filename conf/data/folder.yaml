dataset: folder
root: null
options: {protocol: null}
edges: null
