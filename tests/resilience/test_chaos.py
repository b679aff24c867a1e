import pytest

from tests.resilience.chaos import FAULTS, TURNS_PER_FAULT, Chaos


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_every_message_has_one_answer_and_no_write_runs_twice_whatever_breaks():
    with Chaos(seed=1, turns=len(FAULTS) * TURNS_PER_FAULT) as chaos:
        chaos.run()

        assert chaos.violations() == []
        assert chaos.orders.total() > 0
