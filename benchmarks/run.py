"""Quantize detectors with quant and with its peers, and write the table and the plot of docs/benchmarks.md."""

import argparse
from pathlib import Path

from page import Row, write_page
from tools import REQUIREMENTS, Case, make

import quant

HERE = Path(__file__).resolve().parent
RUNS = 40


def measure(case: Case, tools: list[str]) -> list[Row]:
    made = {"FP32": None} | {tool: make(tool, case) for tool in tools}
    paths = [each.model if each else case.model for each in made.values()]
    one, two = (quant.benchmark(paths, case.config, threads=threads, runs=RUNS) for threads in (1, 2))
    scores = [quant.evaluate(path, case.config, case.data).figures["AP"] if case.trained else None for path in paths]
    return [
        Row(tool, made[tool], ap, (single.milliseconds, double.milliseconds), single.bytes)
        for tool, ap, single, double in zip(made, scores, one, two, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    pair = {"nargs": 2, "action": "append", "default": [], "metavar": ("MODEL", "CONFIG")}
    parser.add_argument("--model", help="a detector and its config; repeat it for more", **pair)
    parser.add_argument("--untrained", help="the same for a model that can only be timed", **pair)
    parser.add_argument("--data_path", type=Path, required=True)
    parser.add_argument("--peers", nargs="*", choices=REQUIREMENTS, default=list(REQUIREMENTS))
    parser.add_argument("--work", type=Path, default=HERE / "work", help="keeps the environments and the models")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs/benchmarks.md")
    given, results = parser.parse_args(), {}
    pairs = [(*each, False) for each in given.untrained] + [(*each, True) for each in given.model]
    if not pairs or len({Path(model).stem for model, *_ in pairs}) < len(pairs):
        parser.error("give one or more models, with different file names")
    for model, config, trained in pairs:
        print(name := Path(model).stem, flush=True)
        config = str(Path(config).resolve()) if Path(config).is_file() else config
        case = Case(Path(model).resolve(), config, given.data_path.resolve(), given.work.resolve() / name, trained)
        results[name] = measure(case, [*given.peers, "quant"])
        write_page(results, given.page)


if __name__ == "__main__":
    main()
