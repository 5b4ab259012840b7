kind: files
forward: null # a folder of <sequence>/<frame>.*; null is the pack's own JPEGFlows
backward: null
method: unknown # what made it, for the record
