"""A dbt model that is written in Python, as a statement for a runner with `Facts.runs_python_models`."""

import json
from dataclasses import dataclass

_HEAD = "-- A Python model: "


@dataclass(frozen=True)
class PythonJob:
    code: str
    """The module that dbt wrote, with `model`, `dbtObj` and `materialize`."""
    folder: str
    """Where it runs."""
    module_paths: tuple[str, ...] = ()

    @property
    def statement(self) -> str:
        return f"{_HEAD}{json.dumps([self.folder, *self.module_paths])}\n{self.code}"


def is_python_model(text: str) -> bool:
    """Whether this is the module that dbt compiles a Python model to."""
    return "\nclass dbtObj:" in text


def python_job(statement: str) -> PythonJob | None:
    """Return the job that a statement stands for, or None for SQL."""
    if not statement.startswith(_HEAD):
        return None
    head, _, code = statement.removeprefix(_HEAD).partition("\n")
    folder, *module_paths = json.loads(head)
    return PythonJob(code, folder, tuple(module_paths))
