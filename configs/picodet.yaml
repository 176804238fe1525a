# PicoDet without postprocessing: a score tensor and a distance distribution for each level.
model:
  name: picodet

preprocess:
  size: 320
  resize: stretch
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]

postprocess:
  decoder: picodet

tuning:
  accuracy_criterion:
    absolute: 0.01  # AP as a fraction: one point.
