dataset: pack
root: null
options: {protocol: null}
edges: null
