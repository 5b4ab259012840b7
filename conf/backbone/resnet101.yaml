name: resnet101.a1_in1k
pretrained: true
output_stride: 32
recompute: false
