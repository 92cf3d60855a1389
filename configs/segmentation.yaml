# Semantic segmentation: scale jitter, a padded crop and a flip, each drawn once for the image and its mask.
# The list has the header `image,mask` and two paths on each line. A mask is a PNG of class numbers, in grey
# or with a palette. Padding gets the class 255, which the loss should ignore.
#
#   feedline run configs/segmentation.yaml --set source.file_list.path=DIR/train.csv
seed: 0
source:
  file_list: {path: data/train.csv}
shuffle: true
cache: auto
stages:
  - annotate: {column: image, masks: mask, mask_fill: 255}
  - decode: {column: image}
  - random_resize: {column: image, min_size: 260, max_size: 1040, antialias: true}
  - random_crop: {column: image, size: 480, pad_if_needed: true}
  - random_horizontal_flip: {column: image}
  - normalize: {column: image, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw: {column: image}
  - type_cast: {column: mask, data_type: int64}
  - squeeze: {column: mask, axis: 2}
  - batch: {batch_size: 16}
