import pytest

from quant.config.load import bundled, ignored_keys, load_config
from quant.detection.decoders import family_of
from quant.errors import ConfigError
from tests.support import write_text


@pytest.fixture
def load(tmp_path):
    return lambda text: load_config(write_text(tmp_path / "mine.yaml", text))


@pytest.mark.parametrize("name", bundled())
def test_each_bundled_config_is_its_family(name, load):
    config, named = load_config(name), load(f"model: {{name: {name}}}")
    assert (named.preprocess, named.postprocess) == (config.preprocess, config.postprocess)
    assert config.model.name == name
    assert callable(family_of(config.postprocess).decode)
    assert not list(ignored_keys(config))


@pytest.mark.parametrize("name", ["yolov4-tiny.yaml", "YOLOv4_tiny", "configs/yolov4-tiny.yml"])
def test_bundled_names_work_from_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(name).model.name == "yolov4-tiny"


def test_a_file_wins_over_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_text(tmp_path / "yolov4.yaml", "model: {name: yolox}")
    assert load_config("yolov4.yaml").postprocess.decoder == "yolox"
    with pytest.raises(ConfigError, match=r"no such config.*picodet"):
        load_config("elsewhere/yolov4.yaml")


def test_intels_config_loads_as_it_is(shared):
    config = load_config(shared / "reference/intel_yolov4.yaml")
    assert config.postprocess == load_config("yolov4").postprocess
    assert [node.weight.dtype for node in config.quantization.op_wise.values()] == [("fp32",)] * 8
    assert config.quantization.calibration.sampling_size == (1,)
    assert config.tuning.accuracy_criterion.allowed_loss(0.3) == 0.02
    assert config.evaluation.performance.configs.cores_per_instance == 4
    assert {"model.inputs", "evaluation.performance.configs.kmp_blocktime"} <= set(ignored_keys(config))


def test_given_keys_override_the_familys_one_by_one(load):
    config = load("model: {name: yolox}\npreprocess:\n  size: [320, 480]\n  color:\npostprocess:")
    assert (config.preprocess.size, config.preprocess.color) == ((320, 480), "bgr")


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("tuning: {accuracy_criterion: {relative: 1%}}", "tuning: {accuracy_criterion: {relative: 0.01}}"),
        ("postprocess: {score_threshold: 1e-2}", "postprocess: {score_threshold: 0.01}"),
        ("preprocess: {size: '320, 480', color: BGR}", "preprocess: {size: [320, 480], color: bgr}"),
        ("preprocess: {size: 0416}", "preprocess: {size: 416}"),
        ("model: {classes: [yes, no, 007, 1.10]}", "model: {classes: ['yes', 'no', '007', '1.10']}"),
        ("quantization: {full_range_weights: Yes}", "quantization: {full_range_weights: true}"),
        ("tuning: {accuracy_criterion: {higher_is_better: True}}", "version: 1.0"),
        ("\ufeff---\r\npreprocess:\r\n  size: 32\r\n---\r\n", "preprocess: {size: 32}"),
    ],
)
def test_values_as_people_type_them(typed, clean, load):
    assert load(typed) == load(clean)


@pytest.mark.parametrize(("criterion", "loss"), [("{}", 0.005), ("{absolute: 0}", 0), ("{relative: 10%}", 0.04)])
def test_allowed_loss(criterion, loss, load):
    found = load(f"tuning: {{accuracy_criterion: {criterion}}}").tuning.accuracy_criterion
    assert found.allowed_loss(0.4) == pytest.approx(loss)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tunning: {}", "tunning.*'tuning'"),
        ("tuning: {exit_policy: {max_trails: 3}}", "tuning.exit_policy.max_trails.*'max_trials'"),
        ("quantization: {op_wise: {model: {weight: {dtyp: fp32}}}}", "op_wise.model.weight.dtyp.*'dtype'"),
        ("quantization: {op_wise: {weight: {weigth: {}}}}", "op_wise.weight.weigth.*'weight'"),
        ("quantization: {op_wise: {'*conv': {}}}", "op_wise.*not a regular expression"),
        ("quantization: {model_wise: {weight: {scheme: asym}}}", "model_wise.weight.*must allow sym"),
        ("model: {name: yolo5}", "model.name.*'yolov5'"),
        ("model: {name: yolo5}\npreprocess: {size: 320}", "model.name.*'yolov5'"),
        ("model: yolov5", "model: expected indented"),
        ("preprocess: {color: grb}", "preprocess.color.*'rgb' or 'bgr'.*grb"),
        ("preprocess: {mean: [1, 2]}", "preprocess.*one value or three"),
        ("preprocess: {std: nan}", "preprocess.std.*finite"),
        ("preprocess: {size: []}", "preprocess.size.*at least 1"),
        ("tuning: {accuracy_criterion: {absolute: 2}}", "absolute.*less than or equal to 1"),
        ("tuning:\n  accuracy_criterion:\n    absolute: 0,5", "absolute.*0,5"),
        ("tuning: {accuracy_criterion: {absolute: 0.1, relative: 0.1}}", "not both"),
        ("tuning: {accuracy_criterion: {higher_is_better: false}}", "higher_is_better must be true"),
    ],
)
def test_errors_name_the_file_the_key_and_the_remedy(text, message, load):
    with pytest.raises(ConfigError, match=rf"mine\.yaml: .*{message}"):
        load(text)
