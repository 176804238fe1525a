import pytest

from quant.errors import QuantError
from quant.report.record import read_report


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('"format": 1', '"format": 2', "format 2 is not 1"), ('"loss"', '"lost"', "damaged: loss"), ("{", "", "damaged")],
)
def test_a_report_that_cannot_be_read_says_why(old, new, words, tuned):
    path = tuned.parent / "int8_run/report.json"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(QuantError, match=words):
        read_report(path)
