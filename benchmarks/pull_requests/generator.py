"""One pull request for each seed. The same seed and project always give the same one."""

import random
from dataclasses import dataclass

from . import project_edits, sql_edits
from .project import DoesNotApply

_NEUTRAL_SHARE = 0.4
_MOST_TRIES = 50


@dataclass(frozen=True)
class PullRequest:
    seed: int
    kind: str
    is_meant_neutral: bool
    """Only dbt can say whether it is."""
    files: dict[str, str | None]
    """None deletes one."""
    edited: str | None
    """The relation of the model or the seed that is edited. A macro or a setting is no model's."""
    is_of_one_file: bool = False
    """It is a model's own, so that dbt's `state:modified+` is sure to select all that it can reach."""


def pull_request(project, seed):
    rng = random.Random(seed)
    is_neutral = rng.random() < _NEUTRAL_SHARE
    of_sql, of_project = (each.NEUTRAL if is_neutral else each.HARMFUL for each in (sql_edits, project_edits))
    while True:
        edit = rng.choice([*of_sql, *of_project])
        for _ in range(_MOST_TRIES):
            try:
                if edit in of_sql:
                    model = rng.choice(project.models)
                    files, edited = {model.path: edit(rng, model)}, model.relation
                else:
                    files, edited = edit(rng, project)
            except DoesNotApply:
                continue
            if any(not (project.folder / path).exists() or project.read(path) != text for path, text in files.items()):
                return PullRequest(seed, edit.__name__, is_neutral, files, edited, edit in of_sql)
