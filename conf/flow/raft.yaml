kind: raft
size: 480
iterations: 12
pretrained: true
