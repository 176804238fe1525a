"""Replaying test sets here and on an emulated CPU, and finding the likely cause of a mismatch."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from quant.errors import some
from quant.files import sha256
from quant.graph.load import parse_model, read_model
from quant.quantizer.writer import CPUS_KEY, SAFE_WEIGHT_LIMIT, VNNI_ONLY
from quant.runtime import VERSION
from quant.zoo.cpu import saturating_layers
from quant.zoo.replay import Replay, replay
from quant.zoo.sets import Tags, read_tags

MANIFEST = "manifest.json"
EMULATED_CPUS = {"avx2": "Haswell-v4"}
Outcome = Literal["match", "mismatch", "cannot_compare"]


@dataclass(frozen=True)
class Check:
    """One test set on one CPU. `details` say what differs, and why."""

    name: str
    outcome: Outcome
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Facts:
    digest: str
    vnni_only: bool
    saturating: list[str]

    @property
    def risk(self) -> str:
        layers = some(self.saturating, 2)
        return f"The weights of {layers} go beyond ±{SAFE_WEIGHT_LIMIT}, so products saturate on a CPU without VNNI"


def _explain(name: str, differences: list[str], tags: Tags | None, facts: _Facts, *, saturates: bool) -> Check:
    other = None
    if tags and tags.model_sha256 != facts.digest:
        other = f"the set was made with another model: SHA-256 {tags.model_sha256:.12}, not {facts.digest:.12}"
    if not differences:
        notes = [f"The outputs agree, though {other}."] if other else []
        if not (facts.saturating and saturates and tags and tags.saturating_cpu):
            return Check(name, "match", tuple(notes))
        notes.append(
            f"Beware of saturation. {facts.risk}, such as this one and the one that made the set. "
            "A CPU with VNNI is likely to give other outputs."
        )
        return Check(name, "cannot_compare" if facts.vnni_only else "match", tuple(notes))
    outcome: Outcome = "mismatch"
    if other:
        cause = other
    elif facts.saturating and (tags is None or tags.saturating_cpu != saturates):
        which = (
            "this one" if saturates else "the one that made the set" if tags else "perhaps the one that made the set"
        )
        cause = f"saturation. {facts.risk}, such as {which}"
        if facts.vnni_only and (saturates or tags):
            outcome, cause = "cannot_compare", f"{cause}. The model is marked {VNNI_ONLY}"
    elif tags and tags.onnxruntime != VERSION:
        cause = f"another runtime version: the set was made with onnxruntime {tags.onnxruntime}, and this is {VERSION}"
    elif tags:
        cause = "the set was altered after it was made, or float kernels differ by CPU. Model and runtime are the same"
    else:
        cause = "another model or runtime version, or altered files. The set has no tags that would tell"
    return Check(name, outcome, (*differences, f"Likely cause: {cause}."))


def _emulated(model: Path, folders: Sequence[Path], cpu: str) -> Replay | str:
    """Return the result, or why there is none."""
    qemu = shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static")
    if qemu is None or platform.machine() != "x86_64":
        return "Emulation needs qemu-x86_64 (Debian: qemu-user) on x86-64 Linux."
    paths = [str(path.absolute()) for path in (model, *folders)]
    command = [qemu, "-cpu", EMULATED_CPUS[cpu], sys.executable, "-P", "-m", "quant.zoo.replay", *paths]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), *sys.path]))
    }
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        return f"The emulated run failed with status {done.returncode}: {done.stderr.strip().rpartition(os.linesep)[2]}"
    return Replay(**json.loads(done.stdout))


def check_sets(model: Path, folders: Sequence[Path], emulate: str | None) -> list[Check]:
    loaded, tags = read_model(model), [read_tags(folder) for folder in folders]
    results: dict[str, Replay | str] = {"this CPU": replay(model, folders)}
    if emulate:
        results[f"emulated {emulate}"] = _emulated(model, folders, emulate)
    saturating = saturating_layers(parse_model(loaded.content, model), SAFE_WEIGHT_LIMIT)
    facts = _Facts(sha256(loaded.content), loaded.metadata.get(CPUS_KEY) == VNNI_ONLY, saturating)
    checks = []
    for where, result in results.items():
        if isinstance(result, str):
            checks.append(Check(where, "cannot_compare", (result,)))
            continue
        for folder, differences, own in zip(folders, result.differences, tags, strict=True):
            checks.append(_explain(f"{folder.name} on {where}", differences, own, facts, saturates=result.saturates))
    return checks
