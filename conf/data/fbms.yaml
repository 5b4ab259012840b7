dataset: fbms
root: null
options: {all_regions: false, encoding: null}
edges: null
