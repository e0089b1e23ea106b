import pytest

from datahub_twin.dbt.variants import is_own_file
from datahub_twin.errors import InputError
from datahub_twin.markdown import GITHUB_LIMIT
from datahub_twin.repair.findings import Findings, ProposedTest
from datahub_twin.repair.folder import prepare_folder, write_folder
from datahub_twin.repair.patches import make_patches
from datahub_twin.repair.rationale import pull_request_body
from tests.support.git import contents, git

BEFORE = {
    "models/plain.yml": "a\nb\n",
    "models/windows.yml": "\ufeffa\r\nb\r\n",
    "models/no end.yml": "a\x0cb\u2028\nc",
    'models/é "q".yml': "a\n",
}
AFTER = {
    "models/plain.yml": "a\nnew\nb\n",
    "models/windows.yml": "\ufeffa\r\nnew\r\nb\r\n",
    "models/no end.yml": "a\x0cb\u2028\nc\nnew",
    'models/é "q".yml': "a\nnew\n",
    "tests/twin/one.sql": "select 1\n",
    "tests/twin/two.sql": "select 2\n",
}


@pytest.mark.parametrize("repository", [None, ".", "analytics/dbt"])
def test_git_applies_each_alone_and_all_together(tmp_path, repository):
    project = tmp_path / "repo" / (repository or ".")
    for path, text in BEFORE.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_bytes(text.encode())
    if repository:
        git(tmp_path / "repo", "init")
    prepare_folder(tmp_path / "out")
    write_folder(tmp_path / "out", Findings(), make_patches(BEFORE, AFTER))
    patches = sorted((tmp_path / "out").glob("*.patch"))
    assert len(patches) == 5
    for patch in patches:
        git(project, "apply", "--check", patch)
    git(project, "apply", *patches)
    assert contents(project) == {path: text.encode() for path, text in AFTER.items()}


def test_a_second_run_replaces_its_own_files_only(tmp_path):
    write_folder(tmp_path, Findings(), make_patches(BEFORE, AFTER))
    (tmp_path / "notes.txt").write_text("mine")
    prepare_folder(tmp_path)
    write_folder(tmp_path, Findings(), [])
    assert sorted(contents(tmp_path)) == ["REPAIR.md", "notes.txt", "repair.json"]
    (tmp_path / "mine.patch").write_text("mine")
    with pytest.raises(InputError, match=r"mine\.patch was not written by"):
        prepare_folder(tmp_path)


def test_nothing_behind_a_link_or_outside_can_be_changed(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "shared").symlink_to(tmp_path)
    allowed = [
        p for p in ("models/new.yml", "shared/a.yml", "../a.yml", "/a.yml") if is_own_file(tmp_path / "project", p)
    ]
    assert allowed == ["models/new.yml"]


def test_the_body_fits_github_and_names_stay_text():
    name = "<b>x</b>|`@all\n" + "é" * 300
    fault = {"kind": "null_column", "asset": name, "column": "c"}
    test = ProposedTest(
        kind="not_null", asset=name, columns=("c",), file="f", rows=1, catches=(fault,), reach=1, hurt=(name,) * 3
    )
    body = pull_request_body(Findings(tests=(test,) * 500))
    assert len(body.encode()) <= GITHUB_LIMIT
    assert "... and 480 more." in body
    assert "| `` <b>x</b>\\|`@all é" in body


@pytest.mark.parametrize(
    ("rows", "facts", "said"),
    [
        (30, {}, ""),
        (29, {}, "1 test passed on fewer than 30 rows"),
        (30, {"copied": ("sample", "masked")}, "not a full one (sample, masked)"),
    ],
)
def test_a_weak_proof_says_so(rows, facts, said):
    test = ProposedTest(kind="unique", asset="a", columns=("c",), file="f", rows=rows, catches=(), reach=1)
    body = pull_request_body(Findings(tests=(test,), **facts))
    assert ("Caution" in body, said in body) == (bool(said), True)
