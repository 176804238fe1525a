"""The search: take the ladder's bargains, and if that Plan loses too much, climb just far enough."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from quant.evaluation.bootstrap import Loss
from quant.evaluation.movement import LOST
from quant.evaluation.passes import images_key
from quant.quantizer.backend import Backend
from quant.quantizer.plan import Plan
from quant.tuning.judge import Judge
from quant.tuning.ladder import Rung, climb
from quant.tuning.sensitivity import Group, measure_groups
from quant.tuning.tuner import run_trials

_RANKING_IMAGES, _MOVEMENT_IMAGES = 40, 200
_MODELS_DIFFER = 0.35
"""The standard deviation of the loss for each unit of movement among detectors, relative to its mean."""
_MARGIN = 0.75
"""The share of the goal that a trial's estimate may use, since the estimate is uncertain."""
_COMFORT, _BARGAIN = 0.5, 6
"""Down to this share of the goal, a recipe is taken anyway if 1% more time removes this many percent of the damage."""
_STRIDE, _LEAST_STEP = 0.8, 0.95
"""The next trial goes this part of the way that the forecast asks for, since a success is never taken back."""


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
        plans = self._plans()
        return self.trials[run_trials(next(plans), plans, self._try, self._aim, most)]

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
            self.trials.append(Trial(plan, movement, measured, movement * loss_rate(judge.typical_rate, seen)))
        return self.trials[-1].estimate

    def _is_bargain(self, rung: Rung, higher: Rung) -> bool:
        needed = rung.damage * self._judge.typical_rate > _COMFORT * self._judge.allowed_loss()
        return needed and 1 - higher.damage / rung.damage >= _BARGAIN * (higher.cost / rung.cost - 1)

    def _plans(self) -> Iterator[Plan]:
        rungs = climb(self._backend, self._first, self.groups)
        rung = next(rungs)
        for higher in rungs:
            if not self._is_bargain(rung, higher):
                rungs = itertools.chain([higher], rungs)
                break
            rung = higher
        while True:
            yield rung.plan
            tried, wanted = rung, rung.damage * _LEAST_STEP * (self._aim / self.trials[-1].estimate) ** _STRIDE
            for rung in rungs:
                if rung.damage <= wanted:
                    break
            if rung is tried or self._out_of_time():
                return


def loss_rate(typical: float, trials: list[tuple[float, Loss]]) -> float:
    """Estimate the AP lost for each unit of movement, from pairs of a trial's movement and its measured loss.

    Movement is precise but indirect, and AP direct but noisy. So the rate starts as that of other detectors, and
    follows the measurements as far as their standard errors warrant: hardly on 100 images, mostly on 1,000.
    """
    evidence = [(typical, (_MODELS_DIFFER * typical) ** 2 + 1e-12)]
    # Trials share their images and much of their error, so together they count as one measurement. A gain is luck.
    evidence += [
        (max(loss.value, 0) / movement, len(trials) * (loss.error / movement) ** 2)
        for movement, loss in trials
        if movement and loss.error
    ]
    rate = sum(value / variance for value, variance in evidence) / sum(1 / variance for _, variance in evidence)
    return max(rate, typical / 4)
