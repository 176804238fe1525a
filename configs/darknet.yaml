# Raw darknet heads: logits of [N, 3 * (5 + classes), rows, columns].
# Three heads take the anchors of yolov4.yaml and two those of yolov4-tiny.yaml.
# For any other network, set postprocess.anchors and postprocess.xy_scale from its .cfg file.
model:
  name: darknet

preprocess:
  size: 416
  resize: letterbox
  pad_value: 128

postprocess:
  decoder: darknet

tuning:
  accuracy_criterion:
    absolute: 0.005  # AP as a fraction: half a point.
