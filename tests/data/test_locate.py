import json

import pytest

from quant.data.locate import locate
from quant.errors import DataError
from tests.support import coco_document, write_image, write_text

COCO, LABEL, NAMES = json.dumps(coco_document()), "1 0.5 0.5 0.5 0.5", "names: [cat, dog]\n"
UNPARSED = '{"images": [], "categories": never read'
# Each layout: its validation image, its training image, its text files, and the paths that a user may pass.
LAYOUTS = {
    "coco": (
        "val2017/a.jpg",
        "train2017/t.jpg",
        {
            "annotations/instances_val2017.json": COCO,
            "annotations/instances_train2017.json": UNPARSED,
            "annotations/captions_val2017.json": UNPARSED,
            "annotations/._instances_val2017.json": "",
        },
        [".", "val2017", "annotations", "annotations/instances_val2017.json", "train2017/../val2017"],
    ),
    "coco under images": (
        "images/val2017/a.jpg",
        "images/train2017/t.jpg",
        {"annotations/instances_val2017.json": COCO},
        [".", "images", "images/val2017"],
    ),
    "named splits": (
        "val/a.jpg",
        "train/t.jpg",
        {"annotations/val_coco.json": COCO, "annotations/train_coco.json": UNPARSED},
        [".", "val", "annotations/val_coco.json"],
    ),
    "roboflow": (
        "valid/a.jpg",
        "train/t.jpg",
        {
            f"{split}/_annotations.coco.json": COCO if split == "valid" else UNPARSED
            for split in ("train", "valid", "test")
        },
        [".", "valid", "valid/_annotations.coco.json"],
    ),
    "fiftyone": (
        "validation/data/a.jpg",
        "train/data/t.jpg",
        {"validation/labels.json": COCO, "train/labels.json": UNPARSED},
        [".", "validation"],
    ),
    "cvat": (
        "images/my_set/a.jpg",
        None,
        {"annotations/instances_my_set.json": COCO},
        [".", "images", "images/my_set"],
    ),
    "cvat flat": ("images/a.jpg", None, {"annotations/instances_default.json": COCO}, [".", "images"]),
    "cvat subsets": (
        "images/Validation/a.jpg",
        "images/Train/t.jpg",
        {"annotations/instances_Validation.json": COCO, "annotations/instances_Train.json": UNPARSED},
        [".", "images/Validation"],
    ),
    "label studio": ("images/a.jpg", None, {"result.json": COCO, "notes.json": "{}"}, [".", "images", "result.json"]),
    "yolo": (
        "images/val/a.jpg",
        "images/train/t.jpg",
        {"data.yaml": NAMES + "path: ../gone\ntrain: images/train\nval: images/val", "labels/val/a.txt": LABEL},
        [".", "data.yaml", "images", "images/val"],
    ),
    "yolo by roboflow": (
        "valid/images/a.jpg",
        "train/images/t.jpg",
        {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images", "valid/labels/a.txt": LABEL},
        [".", "valid", "valid/images"],
    ),
    "yolo from another machine": (
        "images/val/a.jpg",
        "images/train/t.jpg",
        {
            "pets.yml": NAMES + "train: C:\\pets\\images\\train\nval: /gone/pets/images/val",
            "config.yaml": "model: {name: yolov5}",
            "labels/val/a.txt": LABEL,
        },
        [".", "images/val"],
    ),
    "yolo by cvat": (
        "images/train/a.jpg",
        "images/train/a.jpg",
        {"data.yaml": NAMES + "Train: list.txt", "list.txt": "data/images/train/a.jpg\n", "labels/train/a.txt": LABEL},
        ["."],
    ),
    "yolo with one folder twice": (
        "all/a.jpg",
        "all/a.jpg",
        {"data.yaml": NAMES + "train: all\nval: [all]", "all/a.txt": LABEL},
        ["."],
    ),
}


def build(root, layout):
    image, training, texts, _ = LAYOUTS[layout]
    for name in filter(None, (image, training)):
        write_image(root / name)
    for name, text in texts.items():
        write_text(root / name, text)
    return root / image, [root / training] if training else []


@pytest.mark.parametrize(("layout", "given"), [(name, given) for name in LAYOUTS for given in LAYOUTS[name][-1]])
def test_every_layout_gives_the_same_data(layout, given, tmp_path):
    path, training = build(tmp_path, layout)
    source = locate(tmp_path / given)
    data = source.validation()
    (image,) = data.images
    assert (image.path, source.training(), source.photos()) == (path, training, [path])
    assert (image.objects.xywh.tolist(), image.objects.categories.tolist()) == ([[10, 5, 20, 10]], [1])
    assert [category.name for category in data.categories] == ["cat", "dog"]


def test_the_training_folder_is_listed_without_its_annotations(tmp_path):
    _, training = build(tmp_path, "coco")
    source = locate(tmp_path / "train2017")
    assert (source.training(), source.photos()) == ([], training)


def test_plain_photos_among_other_files(tmp_path):
    photos = [write_image(tmp_path / name) for name in ("A.JPG", "trip/写真 é.png")]
    for name in (".DS_Store", "._A.JPG", "__MACOSX/A.JPG", "notes.txt", "config.yaml", "A.json"):
        write_text(tmp_path / name, '{"categories": []}')
    data = locate(tmp_path).validation()
    assert ([image.path for image in data.images], data.categories) == (photos, ())
    assert locate(photos[0]).photos() == photos[:1]


def test_plain_photos_in_splits(tmp_path):
    training, validation = ([write_image(tmp_path / split / "a.jpg")] for split in ("train", "val"))
    assert (locate(tmp_path).training(), locate(tmp_path).photos()) == (training, validation)


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ({}, "absent", "no such data"),
        ({}, ".", "no images"),
        ({"coco.zip": ""}, "coco.zip", "Unpack"),
        ({"day.json": COCO, "night.json": COCO}, ".", "pass the annotation file.*day.*night"),
        ({"val_day.json": COCO, "val_night.json": COCO}, ".", "pass the annotation file.*day.*night"),
        ({"data.yaml": NAMES + "val: gone"}, ".", "val names gone"),
        ({"config.yaml": "model: {name: yolov5}"}, "config.yaml", "expected a YOLO data.yaml"),
    ],
)
def test_refusals_name_the_cause(files, given, message, tmp_path):
    for name, text in files.items():
        write_text(tmp_path / name, text)
    with pytest.raises(DataError, match=message):
        locate(tmp_path / given).validation()
