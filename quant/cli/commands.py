"""One function a command: it calls the job and prints the result."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import quant
from quant.cli.exit_codes import Exit
from quant.cli.screen import complain, say, table
from quant.errors import some
from quant.files import as_path

_DEMO_FOLDER = Path("quant-demo")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"


def _floats(floats: Mapping[str, list[str]]) -> list[str]:
    return [f"Stays float ({reason}): {some(names, 2)}" for reason, names in floats.items()]


def _spare(outputs: Mapping[str, str]) -> list[str]:
    return [f"Output {name!r} {why}. `quant prepare --drop_unused` removes it." for name, why in outputs.items()]


def tune(given: Namespace) -> None:
    from quant.report.folder import PAGE, run_folder_of
    from quant.report.verdict import comparison, sentences

    if given.demo:
        from quant.demo.inputs import demo_inputs

        if given.input_model or given.data_path:
            given.usage_error("--demo brings its own model and data")
        given.output_model = given.output_model or _DEMO_FOLDER / "shapes_yolov4-int8.onnx"
        given.input_model, config, given.data_path = demo_inputs(as_path(given.output_model).parent)
        given.config = given.config or config
    if missing := [f"--{flag}" for flag in ("input_model", "data_path", "output_model") if not getattr(given, flag)]:
        given.usage_error(f"the following arguments are required: {', '.join(missing)} (or --demo)")
    report = quant.tune(given.input_model, given.config, given.data_path, given.output_model, scheduler=given.scheduler)
    say(*sentences(report))
    table(("", "FP32", "INT8"), (row for row in comparison(report) if not row[0].startswith(("AP_", "AR"))))
    output, layers = as_path(given.output_model), f"{report.integer_layers} of {report.learned_layers}"
    say(f"{layers} Convs and matrix products run as integers. Trials: {len(report.trials)}.", *report.notes)
    say(f"Model:  {output}", f"Report: {run_folder_of(output) / PAGE}")


def quantize(given: Namespace) -> None:
    from quant.report.verdict import slowdown

    result = quant.quantize(given.input_model, given.config, given.data_path, given.output_model)
    (before, after), sizes = result.milliseconds, (f"{size / 1e6:.2f} MB" for size in result.bytes)
    say(*slowdown(before, after), f"Wrote {given.output_model}. Its accuracy was not measured; `quant tune` does that.")
    latency = ("Latency, 1 thread", f"{before:.2f} ms", f"{after:.2f} ms ({before / after:.2f}x)")
    table(("", "FP32", "INT8"), [latency, ("Size", *sizes)])
    say(f"{result.census}.", *_floats(result.census.floats), *result.notes)


def evaluate(given: Namespace) -> None:
    from quant.report.verdict import points

    result = quant.evaluate(given.input_model, given.config, given.data_path, scheduler=given.scheduler)
    complain(*result.notes)
    if given.json:
        print(json.dumps({**result.figures, "images": result.images, "classes": result.classes}))
    else:
        table((f"{result.images} images", "Points"), ((name, points(x)) for name, x in result.figures.items()))


def benchmark(given: Namespace) -> None:
    models = [*filter(None, [given.input_model]), *given.models]
    if not models:
        given.usage_error("give at least one model")
    if given.mode == "accuracy":
        if len(models) > 1 or not given.data_path:
            given.usage_error("--mode=accuracy takes one model and --data_path")
        return evaluate(Namespace(**vars(given) | {"input_model": models[0], "scheduler": None}))
    times = quant.benchmark(
        models, given.config, threads=given.threads, runs=given.runs, size=given.size, batch=given.batch
    )
    if given.json:
        return print(json.dumps([vars(each) for each in times], default=str))
    rows = (
        (
            x.path,
            x.threads,
            f"{x.milliseconds:.2f} ms",
            f"{times[0].milliseconds / x.milliseconds:.2f}x",
            f"{x.bytes / 1e6:.2f} MB",
        )
        for x in times
    )
    return table(("Model", "Threads", "Latency", "Speed", "Size"), rows)


def inspect(given: Namespace) -> None:
    found = quant.inspect(given.model, given.output_config)
    say(*(f"Input:  {port}" for port in found.inputs), *(f"Output: {port}" for port in found.outputs))
    say(*_spare(found.spare_outputs), f"Likely family: {' or '.join(found.families) or 'none of the bundled ones'}")
    if found.quantized:
        say("The model is already quantized.", f"Nodes: {_counts(Counter(op_type for _, op_type in found.nodes))}")
    else:
        say(f"Activations: {_counts(found.activations)}", f"Float tail: {_counts(found.tail)}")
        say(f"At most {found.census}.", *_floats(found.census.floats))
    if given.nodes:
        say("", *(f"{op_type:18} {name}" for name, op_type in found.nodes))
    if given.output_config:
        say(f"Wrote a starter config to {given.output_config}.")
    else:
        say("", "# A starter config. --output_config=FILE saves it.", found.starter_config.rstrip())


def prepare(given: Namespace) -> None:
    edits = {"drop": given.drop, "drop_unused": given.drop_unused, "rename": dict(given.rename)}
    result = quant.prepare(given.input_model, given.output_model, **edits)
    say(f"Wrote {given.output_model}: {result.nodes[1]} nodes, from {result.nodes[0]}.")
    say(*(f"Output: {port}" for port in result.outputs), *_spare(result.spare))


def detect(given: Namespace) -> None:
    outputs = {"output_dir": given.output_dir, "output_json": given.output_json, "data_path": given.data_path}
    for each in quant.detect(given.input_model, given.config, given.images, min_score=given.min_score, **outputs):
        say(f"{each.drawing}: {_counts(Counter(each.names))}")


def test_data(given: Namespace) -> None:
    inputs = {"config": given.config, "data_path": given.data_path, "count": given.count}
    say(*(f"Wrote {path}" for path in quant.write_test_data(given.input_model, given.output_dir, **inputs)))


def package(given: Namespace) -> None:
    stated = {key: getattr(given, key) for key in ("name", "run_dir", "license", "source", "dataset", "contributor")}
    say(*(f"Wrote {path}" for path in quant.package(given.input_model, given.output_dir, **stated)))
    if not given.license:
        say("The model card states no licence. Before you publish, package again with --license, or edit the card.")


def verify(given: Namespace) -> Exit:
    result = quant.verify(given.path, input_model=given.input_model, emulate=given.emulate)
    words = {"match": "matches", "mismatch": "MISMATCH", "cannot_compare": "cannot be compared on this CPU"}
    for check in result.checks:
        say(f"{check.name}: {words[check.outcome]}", *(f"  {line}" for line in check.details))
    return {"match": Exit.OK, "mismatch": Exit.FAILED_CHECK, "cannot_compare": Exit.CANNOT_COMPARE}[result.outcome]
