# YOLOX: [N, cells, 5 + classes], with the grid not applied.
model:
  name: yolox

preprocess:
  size: 416
  color: bgr
  resize: corner
  pad_value: 114
  std: 1

postprocess:
  decoder: yolox
  strides: [8, 16, 32]

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
