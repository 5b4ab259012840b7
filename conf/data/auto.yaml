# Whichever layout data.root holds. Without a root, generated scenes.
dataset: auto
root: null
options: {encoding: null}
edges: null
