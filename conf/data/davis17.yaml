dataset: davis17
root: null
options: {year: null}
edges: null
