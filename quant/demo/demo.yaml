# The demo detector: YOLOv4's interface, with its own anchors and classes.
model:
  name: yolov4
  classes: [circle, square, triangle]

postprocess:
  anchors:
    - [18, 18, 24, 24, 32, 32]
    - [42, 42, 56, 56, 74, 74]
    - [98, 98, 130, 130, 170, 170]
