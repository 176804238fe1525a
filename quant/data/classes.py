"""Matching a model's labels to a data set's categories."""

import unicodedata
from collections.abc import Sequence

from quant.data.dataset import Category, Dataset
from quant.errors import DataError, some

_COCO_NAMES = (
    "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign, "
    "parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella, "
    "handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, "
    "surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, "
    "broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, "
    "laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, "
    "scissors, teddy bear, hair drier, toothbrush"
)
_UNUSED_COCO_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO = tuple(map(Category, (key for key in range(1, 91) if key not in _UNUSED_COCO_IDS), _COCO_NAMES.split(", ")))
# Darknet's list of COCO's classes keeps Pascal VOC's words for four of them.
_SYNONYMS = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def _plain(name: str) -> str:
    word = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name
    return _SYNONYMS.get(word, word)


def known_classes(names: Sequence[str] | None, count: int | None, *, by_id: bool) -> dict[int, Category]:
    """Say what a model's labels mean with no data set at hand: its own names, else COCO's where they could be."""
    if names and [_plain(name) for name in names] != [_plain(category.name) for category in COCO]:
        return {label: Category(label, name) for label, name in enumerate(names, int(by_id))}
    if by_id:
        return {int(category.id): category for category in COCO} if count in (None, 90, 91) else {}
    return dict(enumerate(COCO)) if count in (None, len(COCO)) else {}


def match_classes(data: Dataset, names: Sequence[str] | None, count: int | None, *, by_id: bool) -> dict[int, int]:
    """Map the model's labels to positions in `data.categories`. Labels that the data lacks are left out.

    Names decide where the model's are known and cover the data's; otherwise ids or order do.
    """
    if names and count is not None and len(names) != count:
        raise DataError(f"The model scores {count} classes, but {len(names)} class names are given.")
    used = {position for image in data.images if image.objects for position in image.objects.categories.tolist()}
    positions = list(range(len(data.categories)))
    # Where case or punctuation is all that tells classes apart (a and A, C and C++), it counts.
    spell = str.strip if names and len(set(map(_plain, names))) < len(set(names)) else _plain
    wanted = [spell(category.name) for category in data.categories]
    known = {spell(category.name): label for label, category in known_classes(names, count, by_id=by_id).items()}
    total = count or (len(names) if names else None)
    # Roboflow, and models with a background class, put a category with no objects first.
    if total == len(positions) - 1 and 0 not in used:
        positions = positions[1:]

    by_name = {known[wanted[position]]: position for position in positions if wanted[position] in known}
    # An unnamed model with as many classes as the data may have been trained in the data's own order.
    if used <= set(by_name.values()) and (names or total != len(positions) or len(by_name) == total):
        return by_name
    if by_id:
        ids = {position: data.categories[position].id for position in positions}
        unnamed = {key: at for at, key in ids.items() if isinstance(key, int) and (total is None or key <= total)}
    else:
        unnamed = dict(enumerate(positions)) if total in (None, len(positions)) else {}
    contradicted = names and any(unnamed.get(label) != position for label, position in by_name.items())
    if used <= set(unnamed.values()) and not contradicted:
        return unnamed
    strangers = [data.categories[position].name for position in sorted(used - set(by_name.values()))]
    raise DataError(
        f"{data.source}: the model has no class named {some(map(repr, strangers))}, and its "
        f"{f'{total} ' if total else ''}classes cannot be paired with the data's {len(data.categories)} by number. "
        "List the model's classes, in its order and with the data's names, under model.classes in the config."
    )
