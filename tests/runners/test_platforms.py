import pytest

from datahub_twin.runners.platforms import OWN_RUNNERS
from datahub_twin.runners.registry import runner_class


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.spark] if name == "spark" else []) for name in OWN_RUNNERS]
)
def test_the_table_has_what_each_runner_states(name):
    assert OWN_RUNNERS[name] == runner_class(name).platform
