# YOLOv5, static or dynamic: decoded rows of [N, boxes, 5 + classes], or raw heads alone.
model:
  name: yolov5

preprocess:
  size: 640
  resize: letterbox
  pad_value: 114

postprocess:
  decoder: yolov5
  anchors:  # Only for exports without the grid.
    - [10, 13, 16, 30, 33, 23]
    - [30, 61, 62, 45, 59, 119]
    - [116, 90, 156, 198, 373, 326]

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
