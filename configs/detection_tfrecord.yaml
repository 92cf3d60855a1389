# Detection from records of the TensorFlow Object Detection API: a flip, scale jitter and a padded crop.
# Image i of a batch has boxes[boxes_offsets[i]:boxes_offsets[i + 1]], as x1, y1, x2, y2 in pixels, and
# the same rows of labels.
#
#   feedline run configs/detection_tfrecord.yaml --set 'source.tfrecord.files=DIR/train-*'
seed: 0
source:
  tfrecord:
    files: "data/train-*"
    columns: [image/encoded, image/object/class/label, image/object/bbox/xmin, image/object/bbox/ymin,
              image/object/bbox/xmax, image/object/bbox/ymax]
shuffle: true
cache: auto
stages:
  - rename: {input_columns: [image/encoded, image/object/class/label], output_columns: [image, labels]}
  - decode
  - make_boxes:
      coordinates: [image/object/bbox/xmin, image/object/bbox/ymin, image/object/bbox/xmax, image/object/bbox/ymax]
      normalized: true
  - annotate: {boxes: boxes, box_labels: labels}
  - random_resize: {min_size: 320, max_size: 960, antialias: true}
  - random_crop: {size: 640, pad_if_needed: true, fill_value: [124, 116, 104]}
  - random_horizontal_flip
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 8, ragged: [boxes, labels]}
