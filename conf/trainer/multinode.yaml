defaults: [ddp]

num_nodes: 2
