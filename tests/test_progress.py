import logging
import time

from datahub_twin import progress
from datahub_twin.progress import slow_step


def test_a_quick_step_says_nothing(caplog, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_SECONDS", 600)
    with caplog.at_level(logging.INFO, "datahub_twin"), slow_step("Reading") as step:
        assert list(step.over("abc")) == ["a", "b", "c"]
    assert caplog.messages == []


def test_a_slow_step_says_how_far_it_is_even_while_one_item_takes_long(caplog, monkeypatch):
    def wait_for(message):
        while message not in caplog.messages:
            time.sleep(0.001)

    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.001)
    with caplog.at_level(logging.INFO, "datahub_twin"), slow_step("Reading") as step:
        for number in step.over(range(1000)):
            if number == 7:
                wait_for("Reading: 7 of 1,000 done")
        step.go_on("Storing")
        wait_for("Storing")
    assert caplog.messages[-1] == "Storing"
