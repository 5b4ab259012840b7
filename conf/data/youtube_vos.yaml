dataset: youtube_vos
root: null
options: {every: 10, hold_out: 0, encoding: null}
edges: null
