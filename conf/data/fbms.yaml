dataset: fbms
root: null
options: {all_regions: false}
edges: null
