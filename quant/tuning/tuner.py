"""Neural Compressor's tuner, with this package as its onnxruntime back end. No other module imports it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from neural_compressor.common.base_config import BaseConfig, register_config
from neural_compressor.common.base_tuning import ConfigSet, Sampler, TuningConfig, init_tuning

from quant.quantizer.plan import Plan


@register_config(framework_name="onnxruntime", algo_name="static_quant")
class PlanConfig(BaseConfig):  # type: ignore[misc]
    name = "static_quant"
    params_list = ("plan",)

    def __init__(self, plan: Plan) -> None:
        super().__init__(white_list=None)
        self.plan = plan

    def expand(self) -> list["PlanConfig"]:
        """A Plan leaves no choice open."""
        return [self]

    @classmethod
    def register_supported_configs(cls) -> None:
        """There is no list of operators to register: the graph's structure decides what can be integer."""

    @classmethod
    def get_config_set_for_tuning(cls) -> list["PlanConfig"]:
        return [cls(Plan())]


def run_trials(first: Plan, later: Iterable[Plan], trial: Callable[[Plan], float], allowed: float, most: int) -> int:
    """Try Plans until one loses no more than `allowed`, or `most` were tried. Return the best one's position.

    `trial` returns a Plan's loss. `later` is read only after a failure, so it can learn from the trials before.
    """

    class SearchSampler(Sampler):  # type: ignore[misc]
        def __init__(self, config_source: ConfigSet) -> None:
            self._configs: list[Any] = config_source.config_list

        def __iter__(self) -> Iterator[int]:
            yield 0
            for plan in later:
                self._configs.append(PlanConfig(plan))
                yield len(self._configs) - 1

    logging.getLogger("neural_compressor").setLevel(logging.ERROR)
    # Its tolerance is relative. Against a baseline of 1, that is absolute too.
    settings = TuningConfig(PlanConfig(first), SearchSampler, tolerable_loss=allowed)
    configs, _, monitor = init_tuning(settings)
    settings.max_trials = most  # init_tuning lowers it to the number of configs known at the start.
    monitor.set_baseline(1.0)
    for number, config in enumerate(configs, 1):
        monitor.add_trial_result(number, 1 - trial(config.plan), config)
        if monitor.need_stop():
            break
    return int(monitor.get_best_trial_record().trial_index) - 1
