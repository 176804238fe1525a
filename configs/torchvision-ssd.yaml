# torchvision's SSD and SSDlite, exported whole: normalization, default boxes and NMS are inside.
# For raw heads, see ssd300-heads.yaml.
model:
  name: torchvision-ssd

preprocess:
  size: 320
  resize: stretch

postprocess:
  decoder: boxes
  box_units: pixels
  labels: category_id
  nms: none

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
