# ImageNet training from photographs cached at 256 pixels on their short side. Each is decoded once per
# machine, and later epochs and other jobs only crop it.
#
# imagenet_train.yaml caches too, and keeps the standard recipe. What this job trades for its speed:
#  - Detail. Crops come from the shrunken picture, so most are enlarged from fewer pixels than the standard
#    recipe would use, and look softer. This is a different recipe, and may train to a lower accuracy.
#  - Memory. A row takes about 270 KB, so ImageNet-1k takes about 350 GB. Rows that do not fit are decoded
#    again in each epoch. `feedline explain` says how much fits.
#
#   feedline run configs/imagenet_train_cached.yaml --epochs 2 --set source.image_folder.path=DIR
seed: 0
source:
  image_folder: {path: data/train}
shuffle: true
stages:
  - decode
  - resize: {size: 256, antialias: true}
  - cache
  - random_resized_crop: {size: 224, antialias: true}
  - random_horizontal_flip
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - batch: {batch_size: 64}
