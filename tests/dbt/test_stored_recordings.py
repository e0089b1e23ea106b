"""Which recordings outlast a command."""

import pytest

from datahub_twin.dbt.cache import Parsed, environment_hashes
from datahub_twin.dbt.recordings import Recording, Step
from datahub_twin.dbt.stored_recordings import open_recordings
from datahub_twin.project.model import Compiled

REQUEST = (True, "build", "model.shop.orders", True)
PLAIN = Recording([Step("select 1 from pg_tables", "a1", True), Step("create it", None, False)], Compiled(sql="it"))


def stored_again(file, recording, later_key="same"):
    def parsed(key):
        return Parsed.model_construct(key=key, environment=environment_hashes(["HOOK_TOKEN"]))

    with open_recordings(file, parsed("same")) as recordings:
        recordings.add(REQUEST, recording)
    with open_recordings(file, parsed(later_key)) as recordings:
        return recordings.known


def test_a_recording_lasts_while_the_project_is_the_same(tmp_path):
    assert stored_again(tmp_path / "a.json", PLAIN) == {REQUEST: [PLAIN]}
    assert stored_again(tmp_path / "b.json", PLAIN, "edited") == {}


def test_a_damaged_file_is_made_anew(tmp_path):
    (tmp_path / "a.json").write_text('{"key": ')
    assert stored_again(tmp_path / "a.json", PLAIN) == {REQUEST: [PLAIN]}


@pytest.mark.parametrize(
    "recording",
    [
        Recording([Step("select distinct status from orders", "a1", False)], Compiled(sql="select 'paid'")),
        Recording([Step("insert into runs values ('2024-01-02')", None, False)], None, is_of_this_run=True),
        Recording([Step("select notify('h00k-t0ken')", None, False)], None),
    ],
    ids=["a row's value", "the time", "a secret"],
)
def test_it_is_not_stored_if_it_may_hold(tmp_path, monkeypatch, recording):
    monkeypatch.setenv("HOOK_TOKEN", "h00k-t0ken")
    assert stored_again(tmp_path / "a.json", recording) == {}
