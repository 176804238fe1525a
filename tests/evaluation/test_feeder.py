import numpy as np
import pytest

from quant.config.processing import Preprocess
from quant.errors import ModelError
from quant.evaluation.feeder import Feeder
from quant.runtime import Port


def feeder(*shapes, layout="auto"):
    return Feeder.of([Port("x", "float32", shape) for shape in shapes], Preprocess(size=[32, 48], layout=layout))


@pytest.mark.parametrize(
    ("declared", "layout", "fed", "size"),
    [
        ((1, 3, 16, 24), "auto", (1, 3, 16, 24), (16, 24)),
        (("n", 3, "h", "w"), "auto", (1, 3, 32, 48), (32, 48)),
        ((-1, None, None, 3), "auto", (1, 32, 48, 3), (32, 48)),
        ((3, 16, "w"), "auto", (3, 16, 48), (16, 48)),
        ((4, 1, 16, 16), "auto", (4, 1, 16, 16), (16, 16)),
        ((None,) * 4, "nhwc", (1, 32, 48, 3), (32, 48)),
    ],
)
def test_the_model_decides_and_the_config_fills_in(declared, layout, fed, size):
    found = feeder(declared, layout=layout)
    feed, placements = found.feed([np.full((*size, 3), 255, np.uint8)])
    np.testing.assert_array_equal(feed["x"], np.ones(fed, np.float32), strict=True)
    assert (found.size, len(placements)) == (size, 1)


@pytest.mark.parametrize(
    ("shapes", "layout", "message"),
    [
        ([(1, 3, 8, 8), (1, 2)], "auto", "one image input"),
        ([(1, 128)], "auto", "one image input"),
        ([(None,) * 4], "auto", "Set preprocess.layout"),
        ([(1, 4, 8, 8)], "auto", "no axis of 1 or 3"),
        ([(1, 3, 8, 8)], "nhwc", "no axis of 1 or 3"),
    ],
)
def test_other_inputs_are_refused(shapes, layout, message):
    with pytest.raises(ModelError, match=message):
        feeder(*shapes, layout=layout)
