dataset: youtube_objects
root: null
options: {masks: null}
edges: null
