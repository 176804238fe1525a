# The raw heads of torchvision's SSD300: regressions of [N, 8732, 4] and logits of [N, 8732, 1 + classes].
model:
  name: ssd300-heads

preprocess:
  size: 300
  resize: stretch
  mean: [123, 117, 104]
  std: 1

postprocess:
  decoder: ssd
  labels: category_id
  iou_threshold: 0.45
  default_boxes:
    feature_maps: [38, 19, 10, 5, 3, 1]
    aspect_ratios: [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
    scales: [0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05]
    steps: [8, 16, 32, 64, 100, 300]

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
