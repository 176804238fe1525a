"""The search: try the first Plan, and if it loses too much, climb the ladder just far enough."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from quant.evaluation.bootstrap import Loss
from quant.evaluation.movement import LOST
from quant.evaluation.passes import images_key
from quant.quantizer.backend import Backend
from quant.quantizer.plan import Plan
from quant.tuning.judge import LOSS_PER_MOVEMENT, Judge
from quant.tuning.ladder import climb
from quant.tuning.sensitivity import Group, measure_groups
from quant.tuning.tuner import run_trials

_RANKING_IMAGES, _MOVEMENT_IMAGES = 40, 200
_MODELS_DIFFER = 0.35
"""The standard deviation of LOSS_PER_MOVEMENT among detectors, relative to it."""
_MARGIN = 0.8
"""The share of the goal that a trial's estimate may use, since the estimate is uncertain."""
_OVERSHOOT = 0.95


@dataclass(frozen=True)
class Trial:
    """`measured` is the loss on the search images; `estimate` weighs it with what `movement` predicts."""

    plan: Plan
    movement: float
    measured: Loss
    estimate: float


class Search:
    def __init__(self, backend: Backend, judge: Judge) -> None:
        self.trials: list[Trial] = []
        self._backend, self._judge = backend, judge
        self._policy, self._started = judge.fp32.config.tuning.exit_policy, time.monotonic()
        self._first, self._aim = backend.first_plan(), _MARGIN * judge.allowed_loss()

    def run(self) -> Trial:
        most = 1 if self._policy.performance_only else self._policy.max_trials
        return self.trials[run_trials(self._first, self._later_plans(), self._try, self._aim, most)]

    def _out_of_time(self) -> bool:
        return 0 < self._policy.timeout < time.monotonic() - self._started

    @cached_property
    def groups(self) -> list[Group]:
        judge = self._judge.first(_RANKING_IMAGES)
        config = judge.fp32.config
        # A user's own decoder cannot be told from another, so what it measured is never looked up again.
        key = (images_key(judge.images), config.postprocess, self._started if judge.fp32.decoder else None)
        return measure_groups(self._backend, self._first, lambda model: judge.movement(model, None).value, key)

    def _try(self, plan: Plan) -> float:
        judge, model, label = self._judge, self._backend.build(plan), f"Trial {len(self.trials) + 1}"
        if judge.classes is None:
            measured = judge.agreement_loss(model, label)
            self.trials.append(Trial(plan, measured.value * LOST, measured, measured.value))
        else:
            movement = judge.first(_MOVEMENT_IMAGES).movement(model, f"{label}: movement").value
            measured = judge.ap_loss(judge.score(judge.detect(model, f"{label}: AP")))
            seen = [(trial.movement, trial.measured) for trial in self.trials] + [(movement, measured)]
            self.trials.append(Trial(plan, movement, measured, movement * loss_rate(judge.baseline, seen)))
        return self.trials[-1].estimate

    def _later_plans(self) -> Iterator[Plan]:
        if self._out_of_time():
            return
        rungs = climb(self._backend, self._first, self.groups)
        rung = next(rungs)
        while True:
            tried, wanted = rung, rung.damage * _OVERSHOOT * self._aim / self.trials[-1].estimate
            for rung in rungs:
                if rung.damage <= wanted:
                    break
            if rung is tried or self._out_of_time():
                return
            yield rung.plan


def loss_rate(baseline: float, trials: list[tuple[float, Loss]]) -> float:
    """Estimate the AP lost for each unit of movement, from pairs of a trial's movement and its measured loss.

    Movement is precise but indirect, and AP direct but noisy. So the rate starts as that of other detectors, and
    follows the measurements as far as their standard errors warrant: hardly on 100 images, mostly on 1,000.
    """
    typical = LOSS_PER_MOVEMENT * baseline
    evidence = [(typical, (_MODELS_DIFFER * typical) ** 2 + 1e-12)]
    # Trials share their images and much of their error, so together they count as one measurement.
    evidence += [
        (loss.value / movement, len(trials) * (loss.error / movement) ** 2)
        for movement, loss in trials
        if movement and loss.error
    ]
    rate = sum(value / variance for value, variance in evidence) / sum(1 / variance for _, variance in evidence)
    return max(rate, typical / 4)
