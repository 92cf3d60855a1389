# ImageNet training with torchvision's current recipe: a smaller crop, TrivialAugment, random erasing, and
# either MixUp or CutMix for each batch. `label` comes out as float32 [batch, 1000]; the recipe's label
# smoothing of 0.1 is left to the loss.
#
#   feedline run configs/imagenet_trivial_augment.yaml --set source.image_folder.path=DIR
seed: 0
source:
  image_folder: {path: data/train}
shuffle: true
cache: auto
stages:
  - decode
  - random_resized_crop: {size: 176, antialias: true}
  - random_horizontal_flip
  - trivial_augment_wide: {interpolation: linear}
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - hwc2chw
  - random_erasing: {prob: 0.1}
  - one_hot: {num_classes: 1000, column: label}
  - batch: {batch_size: 64}
  - random_choice:
      - mix_up_batch: {alpha: 0.2}
      - cut_mix_batch: {image_batch_format: nchw, alpha: 1.0}
