# ImageNet evaluation: the centre of each photograph, with the same filter as in training.
# The cache keeps each crop, which takes 150 KB, if they all fit.
# For torchvision's crop to the pixel, give center_crop `round_offset: true`.
#
#   feedline run configs/imagenet_eval.yaml --set source.image_folder.path=DIR
source:
  image_folder: {path: data/val}
cache: auto
stages:
  - decode
  - resize: {size: 256, antialias: true}
  - center_crop: {size: 224}
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 64}
