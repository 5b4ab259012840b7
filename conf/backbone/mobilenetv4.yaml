name: mobilenetv4_conv_small.e2400_r224_in1k
pretrained: true
output_stride: 32
recompute: false
