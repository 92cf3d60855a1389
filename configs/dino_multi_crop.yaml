# DINO's multi-crop: two large views and eight small ones of each photograph, which is decoded once. The
# columns are global_0, global_1, local_0 to local_7, and label. The blur's kernel size is DINOv2's.
#
#   feedline run configs/dino_multi_crop.yaml --set source.image_folder.path=DIR
seed: 0
source:
  image_folder: {path: data/train}
shuffle: true
cache: auto
stages:
  - decode
  - views:
      views:
        global_0:
          stages:
            - &large_crop
              random_resized_crop: {size: 224, scale: [0.4, 1.0], interpolation: cubic, antialias: true}
            - random_horizontal_flip
            - &jitter
              random_apply:
                prob: 0.8
                stages:
                  - random_color_adjust: {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
            - random_grayscale: 0.2
            - &blur
              random_gaussian_blur: {kernel_size: 9, sigma: [0.1, 2.0]}
            - &normalize
              normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
            - hwc2chw
        global_1:
          stages:
            - *large_crop
            - random_horizontal_flip
            - *jitter
            - random_grayscale: 0.2
            - random_apply: {prob: 0.1, stages: [*blur]}
            - random_apply: {prob: 0.2, stages: [random_solarize: 128]}
            - *normalize
            - hwc2chw
        local:
          count: 8
          stages:
            - random_resized_crop: {size: 96, scale: [0.05, 0.4], interpolation: cubic, antialias: true}
            - random_horizontal_flip
            - *jitter
            - random_grayscale: 0.2
            - random_apply: {prob: 0.5, stages: [*blur]}
            - *normalize
            - hwc2chw
  - batch: {batch_size: 64}
