import pytest

from quant.intake.sanity import check_and_match
from quant.intake.splits import split
from quant.intake.subject import open_subject
from quant.quantizer.backend import analyse, calibrate
from quant.tuning.judge import Judge
from quant.tuning.search import Search
from tests.support import DEMO_MODEL, write_config


@pytest.fixture
def search_with(shapes, tmp_path):
    """Make a Search on the demo model. Keywords are sections of the config."""

    def make(**sections):
        subject = open_subject(DEMO_MODEL, write_config(tmp_path / "search.yaml", **sections))
        detector, splits = subject.detector, split(shapes, subject.config)
        classes = check_and_match(subject, splits.data, splits.search)
        backend = calibrate(analyse(detector.model, subject.config), detector.feeder, splits.calibration, subject.cache)
        return Search(backend, Judge(detector, splits.search, classes, subject.cache)), backend

    return make
