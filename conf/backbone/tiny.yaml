# A four-block ResNet with random weights, for the demo and for tests.
name: test_resnet
pretrained: false
output_stride: 32
recompute: false
