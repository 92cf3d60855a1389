# The standard ImageNet training recipe from TFRecord shards. The shuffle covers the whole dataset.
#
#   feedline run configs/imagenet_tfrecord.yaml --set 'source.tfrecord.files=DIR/train-*'
seed: 0
source:
  tfrecord: {files: "data/train-*", columns: [image/encoded, image/class/label]}
shuffle: true
cache: auto
stages:
  - decode
  - random_resized_crop: {size: 224, antialias: true}
  - random_horizontal_flip
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 64}
