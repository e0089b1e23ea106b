"""Edits of YAML, macros, seeds and project settings.

Each takes the random numbers and the project. It returns the new files, and the model that it is about, if any.
"""

import re

from .project import DoesNotApply, dumped, one_of, quoted, relation_of


def _described(project, model, change):
    """Apply `change` to the model's entry in YAML, making one if it has none."""
    if model.properties:
        path, document = model.properties, project.load(model.properties)
    else:
        path, document = model.path.removesuffix(".sql") + ".yml", {"models": [{"name": model.name}]}
    change(_named(document["models"], model.name))
    return {path: dumped(document)}, model.relation


def _named(entries, name):
    return next(entry for entry in entries if entry["name"] == name)


def _column_entry(entry, name):
    columns = entry.setdefault("columns", [])
    if not any(column["name"] == name for column in columns):
        columns.append({"name": name})
    return _named(columns, name)


def _with_settings(project, change):
    settings = project.load("dbt_project.yml")
    change(settings)
    return {"dbt_project.yml": dumped(settings)}, None


def _for_folder(project, model, key, value):
    def change(settings):
        place = settings.setdefault("models", {})
        for part in model.fqn[:-1]:
            place = place.setdefault(part, {})
        place[key] = value

    return _with_settings(project, change)


def _in_macro(project, macro, text):
    path = project.path_of(macro)
    return {path: project.read(path).replace(macro["macro_sql"], text)}, None


def _new_macro(project, text):
    return {f"{project.first_folder('macro')}/added_by_a_pull_request.sql": text}, None


def describe(rng, project):
    return _described(project, one_of(rng, project.models), lambda entry: entry.update(description="Reviewed."))


def describe_column(rng, project):
    model = one_of(rng, project.models)
    name = one_of(rng, model.columns)
    return _described(project, model, lambda entry: _column_entry(entry, name).update(description="Reviewed."))


def tag_folder(rng, project):
    return _for_folder(project, one_of(rng, project.models), "+tags", ["reviewed"])


def unused_variable(_rng, project):
    return _with_settings(project, lambda settings: settings.setdefault("vars", {}).update(not_used_yet=1))


def project_version(_rng, project):
    return _with_settings(project, lambda settings: settings.update(version="9.9.9"))


def unused_macro(_rng, project):
    return _new_macro(project, "{% macro not_used_yet(x) %}{{ x }} + 1{% endmacro %}\n")


def macro_comment(rng, project):
    macro = one_of(rng, project.macros)
    return _in_macro(project, macro, re.sub(r"(?=\{%-?\s*endmacro)", "{# Reviewed. #}", macro["macro_sql"], count=1))


def new_model(rng, project):
    model = one_of(rng, project.models)
    text = f"select {quoted(one_of(rng, model.columns))} from {{{{ ref('{model.name}') }}}}\n"
    return {f"{project.first_folder('model')}/added_by_a_pull_request.sql": text}, None


def contract(rng, project):
    """It is right but for one type, one column or one constraint."""
    model = one_of(rng, project.models)
    name, flaw = one_of(rng, model.columns), rng.choice(["type", "column", "constraint"])

    def change(entry):
        entry.setdefault("config", {}).update(contract={"enforced": True}, materialized="table")
        for column, kind in model.columns.items():
            _column_entry(entry, column)["data_type"] = kind
        flawed = _column_entry(entry, name)
        if flaw == "type":
            flawed["data_type"] = "date" if flawed["data_type"] == "text" else "text"
        elif flaw == "column":
            entry["columns"].remove(flawed)
        else:
            flawed["constraints"] = [{"type": rng.choice(["unique", "not_null"])}]

    return _described(project, model, change)


def new_test(rng, project):
    model = one_of(rng, project.models)
    name = one_of(rng, model.columns)

    def change(entry):
        column = _column_entry(entry, name)
        tests = column.setdefault("tests" if "tests" in column else "data_tests", [])
        tests.append(one_of(rng, (test for test in ("unique", "not_null") if test not in tests)))

    return _described(project, model, change)


def other_source_table(rng, project):
    source = one_of(rng, project.of_kind("source"))
    other = one_of(rng, (each for each in project.of_kind("source") if relation_of(each) != relation_of(source)))
    document = project.load(path := project.path_of(source))
    tables = _named(document["sources"], source["source_name"])["tables"]
    _named(tables, source["name"])["identifier"] = other["identifier"]
    return {path: dumped(document)}, None


def seed_rows(rng, project):
    seed = one_of(rng, project.of_kind("seed"))
    header, *rows = project.read(path := project.path_of(seed)).splitlines()
    return {path: "\n".join([header, *rng.choice([rows[::2], rows + rows[:1]]), ""])}, relation_of(seed)


def seed_column(rng, project):
    seed = one_of(rng, project.of_kind("seed"))
    header, *rows = project.read(path := project.path_of(seed)).splitlines()
    return {path: "\n".join([f"{header},added", *(f"{row},1" for row in rows), ""])}, relation_of(seed)


def seed_becomes_model(rng, project):
    """The model has the seed's name and columns, and one row of nulls."""
    seed = one_of(rng, project.of_kind("seed"))
    columns = project.columns[relation_of(seed)].items()
    nulls = ", ".join(f"cast(null as {kind}) as {quoted(name)}" for name, kind in columns)
    settings = f"materialized='table', schema={seed['config']['schema']!r}, alias={seed['alias']!r}"
    model = f"{project.first_folder('model')}/{seed['name']}.sql"
    return {project.path_of(seed): None, model: f"{{{{ config({settings}) }}}}\nselect {nulls}\n"}, relation_of(seed)


def read_new_column(rng, project):
    """An incremental model gets a column, and a new model reads that."""
    model = one_of(rng, (each for each in project.models if each.config["materialized"] == "incremental"))
    reader = f"{project.first_folder('model')}/added_by_a_pull_request.sql"
    wider = f"select *, 1 as added from (\n{model.text}\n) as earlier\n"
    return {model.path: wider, reader: f"select added from {{{{ ref('{model.name}') }}}}\n"}, model.relation


def variable(rng, project):
    def change(settings):
        top = settings.get("vars") or {}
        scopes = [top, *(value for value in top.values() if isinstance(value, dict))]
        scope, name = one_of(rng, ((s, n) for s in scopes for n, v in s.items() if isinstance(v, list | int | str)))
        value = scope[name]
        if isinstance(value, bool):
            scope[name] = not value
        else:
            scope[name] = value[:-1] if isinstance(value, list | str) else value * 3

    return _with_settings(project, change)


def macro_body(rng, project):
    macro = one_of(rng, project.macros)
    text = macro["macro_sql"]
    swaps = {r"(?<![\w.])\d+(?![\w.])": "7", r" \* ": " + ", r" / ": " * ", r" == ": " != ", r"\bmax\(": "min("}
    match, by = one_of(rng, ((match, by) for pattern, by in swaps.items() for match in re.finditer(pattern, text)))
    return _in_macro(project, macro, text[: match.start()] + by + text[match.end() :])


def override_dbt(rng, project):
    """No model calls the new macro by its name."""
    adapter = project.manifest["metadata"]["adapter_type"]
    view = "create view {{ relation }} as (select * from ({{ sql }}\n) as cut limit 1)"
    macros = [(f"{adapter}__create_view_as(relation, sql)", view), (f"{adapter}__type_string()", "varchar(2)")]
    signature, body = rng.choice(macros)
    return _new_macro(project, f"{{% macro {signature} %}}{body}{{% endmacro %}}\n")


def folder_hook(rng, project):
    sql = rng.choice(["select absent from {{ this }}", "alter table {{ this }} rename to elsewhere"])
    return _for_folder(project, one_of(rng, project.models), "+post-hook", sql)


def project_hook(rng, project):
    tables = [model for model in project.models if model.config["materialized"] == "table"]
    if not tables:
        raise DoesNotApply
    hooks = [
        ("on-run-start", "select no_such_function()"),
        ("on-run-end", "select no_such_function()"),
        ("on-run-end", f"delete from {one_of(rng, tables).relation}"),
    ]
    when, sql = rng.choice(hooks)
    return _with_settings(project, lambda settings: settings.update({when: [sql]}))


def delete_model(rng, project):
    model = one_of(rng, project.models)
    return {model.path: None}, model.relation


NEUTRAL = (
    describe,
    describe_column,
    tag_folder,
    unused_variable,
    project_version,
    unused_macro,
    macro_comment,
    new_model,
)
HARMFUL = (
    *(contract, new_test, other_source_table, seed_rows, variable, macro_body, override_dbt, folder_hook, project_hook),
    *(delete_model, seed_column, seed_becomes_model, read_new_column),
)
