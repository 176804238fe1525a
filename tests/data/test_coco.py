import json
import os

import pytest

from quant.data.coco import MAX_BYTES, read_coco
from quant.errors import DataError
from tests.support import coco_document, write_image, write_json, write_text

ABSENT = object()


@pytest.fixture
def read(tmp_path):
    """Read the sample with changes to the first entry of its lists."""

    def read(**changes):
        document = coco_document()
        for key, change in changes.items():
            document[key][0] = {k: v for k, v in (document[key][0] | change).items() if v is not ABSENT}
        return read_coco(write_json(tmp_path / "a.json", document), [tmp_path])

    write_image(tmp_path / "a.jpg")
    return read


@pytest.mark.parametrize(
    "changes",
    [
        {"annotations": {"id": ABSENT, "area": ABSENT, "iscrowd": ABSENT}},
        {"annotations": {"id": 0, "area": 0, "iscrowd": None}},
        {"annotations": {"area": -200, "iscrowd": "false", "bbox": ["10", "5.0", "20", "10"]}},
        {"annotations": {"image_id": "1", "category_id": 2.0, "iscrowd": False}},
        {"annotations": {"image_id": "a7-f"}, "images": {"id": "a7-f"}},
        {"annotations": {"image_id": -1}, "images": {"id": "-1"}},
        {"annotations": {"image_id": 2**70}, "images": {"id": 2**70}},
        {"images": {"width": ABSENT, "height": None}},
        {"images": {"file_name": "C:\\export\\a.jpg", "width": "40", "height": 20.0}},
        {"images": {"file_name": "../../upload/a.jpg"}},
        {"images": {"file_name": ABSENT, "coco_url": "val2017/a.jpg"}},
    ],
)
def test_files_as_tools_write_them(changes, read, tmp_path):
    (image,) = read(**changes).images
    found = [array.tolist() for array in vars(image.objects).values()]
    assert (image.path, found) == (tmp_path / "a.jpg", [[[10, 5, 20, 10]], [1], [False], [200]])
    assert image.size in ((20, 40), None)


def test_order_does_not_matter_and_empty_images_stay(tmp_path):
    document = coco_document()
    document["images"].append({"id": 0, "file_name": "empty.jpg"})
    document["categories"].reverse()
    data = read_coco(write_json(tmp_path / "a.json", document), [tmp_path])
    assert [(image.id, image.objects.categories.tolist()) for image in data.images] == [(0, []), (1, [1])]
    assert [category.name for category in data.categories] == ["cat", "dog"]


@pytest.mark.parametrize("name", [ABSENT, None, ""])
def test_a_category_with_no_name_goes_by_its_id(name, read):
    assert read(categories={"name": name}).categories[0].name == "1"


def test_names_with_accents_stored_apart(read, tmp_path):
    path = write_image(tmp_path / "cafe\u0301.jpg")
    assert read(images={"file_name": "caf\xe9.jpg"}).images[0].path.samefile(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(encoding, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(coco_document("é.jpg"), ensure_ascii=False), encoding)
    assert read_coco(tmp_path / "a.json", [tmp_path]).images[0].path.name == "é.jpg"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotations": {"image_id": 9}}, "image is not listed"),
        ({"annotations": {"category_id": 9}}, "category is not listed"),
        ({"annotations": {"bbox": ABSENT}}, "no 'bbox'"),
        ({"annotations": {"bbox": []}}, "not four numbers"),
        ({"annotations": {"bbox": [0, 0, -1, 1]}}, "sides of 0 or more"),
        ({"annotations": {"bbox": [float("nan"), 0, 1, 1]}}, "finite"),
        ({"annotations": {"iscrowd": 2}}, "iscrowd"),
        ({"images": {"file_name": ABSENT}}, "no 'file_name'"),
        ({"categories": {"id": 2}}, "more than one category has the id 2"),
    ],
)
def test_faulty_entries_are_named(changes, message, read):
    with pytest.raises(DataError, match=rf"a\.json: .*{message}"):
        read(**changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"images": [', "not valid JSON"), ("[]", 'no "images"'), pytest.param("[" * 10**6, "too deeply", id="deep")],
)
def test_other_json_is_refused(text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read_coco(write_text(tmp_path / "a.json", text), [tmp_path])


def test_a_file_over_the_limit_is_not_parsed(tmp_path):
    os.truncate(write_text(tmp_path / "a.json", ""), MAX_BYTES + 1)
    with pytest.raises(DataError, match="over the limit"):
        read_coco(tmp_path / "a.json", [tmp_path])
