# TensorFlow's SSD MobileNet with NMS inside: boxes as fractions of the input, scores and COCO ids.
model:
  name: ssd-mobilenet

preprocess:
  size: 300
  resize: stretch
  mean: 128
  std: 128

postprocess:
  decoder: boxes
  box_units: fraction
  labels: category_id
  nms: none

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
