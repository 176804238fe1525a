# The ONNX Model Zoo's YOLOv4: three heads of [N, rows, columns, 3, 5 + classes].
model:
  name: yolov4
  framework: onnxrt_qlinearops

preprocess:
  size: 416
  color: rgb
  resize: zoo_letterbox
  pad_value: 128
  std: 255

postprocess:
  decoder: yolov4
  anchors:
    - [12, 16, 19, 36, 40, 28]
    - [36, 75, 76, 55, 72, 146]
    - [142, 110, 192, 243, 459, 401]
  xy_scale: [1.2, 1.1, 1.05]
  score_threshold: 0.001
  nms: hard
  iou_threshold: 0.65

quantization:
  calibration:
    sampling_size: 128

evaluation:
  performance:
    iteration: 20

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
