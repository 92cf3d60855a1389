# ImageNet training with the standard recipe: a random resized crop of the full photograph, a flip, and
# normalization. The cache keeps the pixels if they fit. Otherwise it keeps the files, and only each crop's
# region is decoded.
#
#   feedline run configs/imagenet_train.yaml --set source.image_folder.path=DIR
seed: 0
source:
  image_folder: {path: data/train}
shuffle: true
cache: auto
stages:
  - decode
  - random_resized_crop: {size: 224, antialias: true}
  - random_horizontal_flip
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 64}
