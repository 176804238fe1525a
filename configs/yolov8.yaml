# YOLOv8 and YOLO11: [N, 4 + classes, boxes].
model:
  name: yolov8

preprocess:
  size: 640
  resize: letterbox
  pad_value: 114

postprocess:
  decoder: yolov8

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
