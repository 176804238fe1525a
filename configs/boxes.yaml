# Any model that ends in boxes, scores and labels. Copy this file and state how yours was trained.
model:
  name: boxes

preprocess:
  size: 640
  color: rgb
  resize: stretch
  mean: 0
  std: 255

postprocess:
  decoder: boxes
  box_format: xyxy
  box_units: auto
  labels: category_id  # Or index, if the model counts its classes from 0.
  nms: none

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
