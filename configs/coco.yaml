# Detection on COCO with large-scale jitter: a random size, a padded crop and a flip. The boxes follow the image.
# Image i of a batch has boxes[boxes_offsets[i]:boxes_offsets[i + 1]], as x1, y1, x2, y2 in pixels, and the
# same rows of labels. For instance segmentation, give the source `masks: true` and add `masks` to `ragged`.
#
#   feedline run configs/coco.yaml --set source.coco.images=DIR --set source.coco.annotations=FILE
seed: 0
source:
  coco:
    images: data/coco/train2017
    annotations: data/coco/annotations/instances_train2017.json
shuffle: true
shard: auto
stages:
  - decode
  - scale_jitter: {target_size: 640, scale_range: [0.1, 2.0], antialias: true}
  - random_crop: {size: 640, pad_if_needed: true, fill_value: [124, 116, 104]}
  - random_horizontal_flip
  - drop_small_boxes
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 8, ragged: [boxes, labels]}
