dataset: davis17
root: null
options: {year: null, encoding: null}
edges: null
