# The raw heads of torchvision's SSDlite320: regressions of [N, 3234, 4] and logits of [N, 3234, 1 + classes].
model:
  name: ssdlite-heads

preprocess:
  size: 320
  resize: stretch
  mean: 127.5
  std: 127.5

postprocess:
  decoder: ssd
  labels: category_id
  iou_threshold: 0.55
  default_boxes:
    feature_maps: [20, 10, 5, 3, 2, 1]
    aspect_ratios: [[2, 3], [2, 3], [2, 3], [2, 3], [2, 3], [2, 3]]
    scales: [0.2, 0.95]

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
