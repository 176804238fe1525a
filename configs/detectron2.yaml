# Detectron2 through TracingAdapter: [3, height, width] in; boxes, classes, scores and the image size out.
model:
  name: detectron2

preprocess:
  size: [800, 1216]
  color: bgr
  resize: corner
  pad_value: 114
  std: 1

postprocess:
  decoder: detectron2
  box_units: pixels
  nms: none

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
