dataset: youtube_objects
root: null
options: {masks: null, encoding: null}
edges: null
