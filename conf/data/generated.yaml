dataset: generated
root: null
options: {train: 96, dev: 4, test: 8, frames: 8, height: 128, width: 224}
edges: null
