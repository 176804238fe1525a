import pytest

from quant.evaluation.bootstrap import Loss
from quant.quantizer.plan import Plan
from quant.tuning.judge import Judge
from quant.tuning.search import loss_rate
from quant.tuning.tuner import run_trials


@pytest.fixture
def no_bargains(monkeypatch):
    """Let the first trial be of the fastest Plan."""
    monkeypatch.setattr("quant.tuning.search._COMFORT", float("inf"))


def goal(absolute, **policy):
    return {"accuracy_criterion": {"absolute": absolute}, "exit_policy": policy}


@pytest.mark.parametrize(
    ("losses", "most", "tried", "best"),
    [([0.1, 0.0], 5, 1, 0), ([0.5, 0.3, 0.1, 0.0], 5, 3, 2), ([0.5, 0.3, 0.1], 2, 2, 1), ([0.5, 0.3, 0.4], 5, 3, 1)],
    ids=["at once", "later", "max_trials", "never"],
)
def test_the_tuner_stops_at_the_first_success_or_keeps_the_best(losses, most, tried, best):
    plans, seen = [Plan(floats=frozenset([str(number)])) for number in range(len(losses))], []

    def trial(plan):
        seen.append(plan)
        return losses[plans.index(plan)]

    assert run_trials(plans[0], iter(plans[1:]), trial, 0.2, most) == best
    assert seen == plans[:tried]


def test_a_tight_goal_is_met_in_a_few_trials_and_always_alike(search_with, no_bargains):
    first = search_with()[0].run()
    search = search_with(tuning=goal(first.estimate / 1.5))[0]
    best = search.run()
    assert 1 < len(search.trials) <= 5
    assert best.estimate <= first.estimate / 1.5
    assert best.movement < first.movement
    assert search_with(tuning=goal(first.estimate / 1.5))[0].run().plan == best.plan


@pytest.mark.parametrize("policy", [{"max_trials": 1}, {"timeout": 1e-6}, {"performance_only": True}], ids=str)
def test_the_exit_policy_ends_a_search_that_could_go_on(policy, search_with):
    search = search_with(tuning=goal(1e-7, **policy))[0]
    search.run()
    assert len(search.trials) == 1


def test_a_lucky_measurement_does_not_end_the_search(search_with, no_bargains, monkeypatch):
    first = search_with()[0].run()
    monkeypatch.setattr(Judge, "ap_loss", lambda *_: Loss(-0.01, 0.05))
    search = search_with(tuning=goal(first.estimate / 2, max_trials=2))[0]
    search.run()
    assert len(search.trials) == 2


def test_cheap_recipes_are_taken_before_the_first_trial_only_if_the_goal_is_near(search_with):
    loose, backend = search_with()
    first = loose.run()
    assert first.plan == backend.first_plan()
    assert search_with(tuning=goal(first.estimate, max_trials=1))[0].run().movement < first.movement


def test_the_rate_follows_measurements_as_far_as_they_are_precise():
    typical, movement = 0.3, 0.02
    twice = 2 * typical * movement
    assert loss_rate(typical, [(movement, Loss(twice, 10 * twice))]) == pytest.approx(typical, rel=0.01)
    assert loss_rate(typical, [(movement, Loss(twice, twice / 100))]) == pytest.approx(2 * typical, rel=0.01)
    assert loss_rate(typical, [(movement, Loss(-twice, twice / 100))]) > 0
