"""Train the demo detector on generated shapes and export it with the Model Zoo's YOLOv4 interface.

    pip install torch .
    python scripts/train_demo.py quant/demo/shapes_yolov4.onnx

Takes about ten minutes on one core. Nothing else in the project needs torch.
"""

import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from quant.demo.shapes import CLASSES, draw_scene

# As in quant/demo/demo.yaml.
STRIDES = (8, 16, 32)
XY_SCALES = (1.2, 1.1, 1.05)
ANCHORS = np.array([[18, 24, 32], [42, 56, 74], [98, 130, 170]], np.float32)
FIELDS = 5 + len(CLASSES)
STEPS, BATCH, CROP = 2400, 12, 256


class Mish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        # Exported as the zoo spells it.
        return functional.mish(x) if self.training else x * torch.tanh(torch.log(torch.exp(x) + 1))


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1, *, leaky: bool = False) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1) if leaky else Mish())


class Stage(nn.Module):
    """A cross-stage-partial block that halves the resolution."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        half = width // 2
        self.down, self.skip, self.main = conv(inputs, width, 3, 2), conv(width, half), conv(width, half)
        self.residual = nn.Sequential(conv(half, half), conv(half, half, 3))
        self.merge = conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        main = self.main(x)
        return self.merge(torch.cat([main + self.residual(main), self.skip(x)], 1))


class Detector(nn.Module):
    """CSP backbone with Mish, spatial pyramid pooling, a LeakyRelu neck and three heads."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 16, 3, 2), conv(16, 32, 3, 2))
        self.stages = nn.ModuleList([Stage(32, 32), Stage(32, 64), Stage(64, 96)])
        self.pooled = conv(3 * 96, 64, leaky=True)
        self.middle, self.fine = conv(128, 48, leaky=True), conv(80, 32, leaky=True)
        self.heads = nn.ModuleList(
            nn.Sequential(conv(width, 64, 3, leaky=True), nn.Conv2d(64, 3 * FIELDS, 1)) for width in (32, 48, 64)
        )
        for head in self.heads:
            head[1].bias.data.view(3, FIELDS)[:, 4] = -5

    def forward(self, images: Tensor) -> list[Tensor]:
        x8 = self.stages[0](self.stem(images.permute(0, 3, 1, 2)))
        x16 = self.stages[1](x8)
        x32 = self.stages[2](x16)
        x32 = self.pooled(torch.cat([x32, *(functional.max_pool2d(x32, k, 1, k // 2) for k in (5, 9))], 1))
        x16 = self.middle(torch.cat([x16, functional.interpolate(x32, scale_factor=2.0)], 1))
        x8 = self.fine(torch.cat([x8, functional.interpolate(x16, scale_factor=2.0)], 1))
        outputs = []
        for head, x in zip(self.heads, (x8, x16, x32), strict=True):
            raw = head(x).permute(0, 2, 3, 1).reshape(-1, int(x.shape[2]), int(x.shape[3]), 3, FIELDS)
            outputs.append(raw if self.training else torch.cat([raw[..., :4], raw[..., 4:].sigmoid()], -1))
        return outputs


def loss_of(heads: list[Tensor], objects: np.ndarray) -> Tensor:
    """`objects` has rows of (image, class, x, y, width, height). Every anchor of about the right size learns one."""
    total = torch.zeros(())
    size = objects[:, 4:]
    centre = objects[:, 2:4] + size / 2
    for head, stride, scale, anchors in zip(heads, STRIDES, XY_SCALES, ANCHORS, strict=True):
        row, anchor = np.nonzero(np.abs(np.log(np.sqrt(size.prod(1))[:, None] / anchors)) < 0.35)
        cell = (centre[row] // stride).astype(int)
        where = (objects[row, 0], cell[:, 1], cell[:, 0], anchor)
        found, present = head[where], torch.zeros(head.shape[:4])
        present[where] = 1
        xy = found[:, :2].sigmoid() * scale - (scale - 1) / 2 - torch.tensor(centre[row] / stride - cell).float()
        wh = found[:, 2:4] - torch.tensor(np.log(size[row] / anchors[anchor, None])).float()
        classes = torch.eye(len(CLASSES))[objects[row, 1]]
        total = total + xy.abs().sum() + 3 * wh.abs().sum()
        total = total + functional.binary_cross_entropy_with_logits(head[..., 4], present, reduction="sum")
        total = total + functional.binary_cross_entropy_with_logits(found[:, 5:], classes, reduction="sum")
    return total / len(objects)


def main(destination: str) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(1)  # The demo's data set uses seed 0.
    model = Detector()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=STEPS, pct_start=0.1)
    for step in range(STEPS):
        images, rows = np.full((BATCH, CROP, CROP, 3), 128, np.uint8), []
        for index in range(BATCH):
            left, top = ((0, 0), (24, 0), (0, 24))[random.integers(3)]  # Letterbox bars.
            scene, objects = draw_scene(random, CROP - 2 * left, CROP - 2 * top)
            images[index, top : CROP - top, left : CROP - left] = scene
            rows += [(index, label, x + left, y + top, w, h) for label, x, y, w, h in objects]
        loss = loss_of(model(torch.tensor(images) / 255), np.array(rows))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    names = ["input_1:0", "Identity:0", "Identity_1:0", "Identity_2:0"]
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 416, 416, 3),),
        destination,
        input_names=names[:1],
        output_names=names[1:],
        dynamic_axes={name: {0: "N"} for name in names},
        opset_version=11,
        dynamo=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
