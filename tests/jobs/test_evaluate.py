import json
import shutil

from quant.evaluation.metrics import FIGURES
from tests.support import DEMO_MODEL


def test_standard_output_is_json_of_fractions(cli, shapes, config):
    code, out, _ = cli("evaluate", "--json", input_model=DEMO_MODEL, config=config, data_path=shapes)
    result = json.loads(out)
    assert (code, result["images"], list(result["classes"])) == (0, 12, ["circle", "square", "triangle"])
    assert set(FIGURES) < result.keys()
    assert 0.5 < result["AP"] < result["AP50"] <= 1


def test_photos_have_no_ap(cli, shapes, config, tmp_path):
    photos = shutil.copytree(shapes / "train2017", tmp_path / "photos")
    code, _, err = cli("evaluate", input_model=DEMO_MODEL, config=config, data_path=photos)
    assert code == 2
    assert "needs labels" in err
