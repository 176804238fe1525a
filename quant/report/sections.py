"""From the search's and the evaluation's own values to the report's."""

from collections.abc import Sequence
from typing import Any

from quant.config.load import ignored_keys
from quant.config.schema import Config
from quant.data.dataset import Dataset
from quant.evaluation.metrics import Score
from quant.quantizer.backend import Backend
from quant.quantizer.layers import Learned
from quant.quantizer.plan import Plan
from quant.report.record import ClassChange, Sensitivity, TrialRecord
from quant.tuning.search import Trial
from quant.tuning.sensitivity import Group


def trials(tried: Sequence[Trial], best: Trial, backend: Backend) -> list[TrialRecord]:
    return [
        TrialRecord(
            integer_layers=len(backend.body.without(trial.plan.floats).learned),
            movement=trial.movement,
            measured_loss=trial.measured.value,
            estimated_loss=trial.estimate,
            chosen=trial is best,
        )
        for trial in tried
    ]


def class_changes(data: Dataset, before: Score, after: Score) -> list[ClassChange]:
    return [
        ClassChange(
            name=data.categories[position].name,
            objects=int(before.matches[position].objects.sum()),
            fp32=ap,
            int8=after.classes[position],
        )
        for position, ap in before.classes.items()
    ]


def sensitivity(groups: Sequence[Group], plan: Plan) -> list[Sensitivity]:
    total, found = sum(group.damage for group in groups) or 1, []
    for group in groups:
        names = {layer.name for layer in group.layers}
        convs = [layer.name for layer in group.layers if isinstance(layer, Learned)]
        recipes = {
            "equalized": plan.equalized,
            "float activations": plan.bridged,
            "unrounded sums": plan.unrounded,
            "refined weights": plan.refined,
            "partly float": plan.floats,
        }
        used = ["integer", *(word for word, layers in recipes.items() if names & layers)]
        treatment = "float" if plan.floats.issuperset(convs) else ", ".join(used)
        found.append(Sensitivity(layers=convs, share=group.damage / total, treatment=treatment))
    return sorted(found, key=lambda entry: -entry.share)


def settings(config: Config) -> dict[str, Any]:
    """A config that repeats the run, without the paths and addresses of this machine."""
    dumped = config.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    # Keys without effect, such as a data loader's, hold paths too.
    for key in (*ignored_keys(config), "tuning.workspace", "evaluation.scheduler"):
        _remove(dumped, key.split("."))
    return dumped | config.model_dump(mode="json", include={"preprocess", "postprocess"}, exclude_none=True)


def _remove(document: dict[str, Any], keys: list[str]) -> None:
    """Remove a nested key, and the sections that this leaves empty."""
    first, *rest = keys
    if rest and first in document:
        _remove(document[first], rest)
    if not rest or not document.get(first):
        document.pop(first, None)
