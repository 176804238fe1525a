# YOLOv4-tiny with the Model Zoo's interface: two heads of [N, rows, columns, 3, 5 + classes].
model:
  name: yolov4-tiny

preprocess:
  size: 416
  resize: zoo_letterbox
  pad_value: 128

postprocess:
  decoder: yolov4
  anchors:
    - [23, 27, 37, 58, 81, 82]
    - [81, 82, 135, 169, 344, 319]
  xy_scale: 1.05

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
