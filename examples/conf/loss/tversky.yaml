_target_: idea.tversky
misses: 0.7
