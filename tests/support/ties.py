"""A view whose result depends on the order of its input's rows, for any warehouse."""

# Once `note` is null, `by_note` has another order, and so another row comes first.
TIES = """
create table visits(kind text, note int);
insert into visits values ('a', 3), ('b', 2), ('c', 1);
create view by_note as select * from visits order by note;
create view kinds as select kind from by_note limit 1;
"""


def assert_ties_are_unstable(harness):
    """Null the column that only sets the order, and return the experiment."""
    experiment = harness.run("null_column", "visits", "note")
    assert harness.damage(experiment) == {"by_note": "changed"}
    assert "another order" in harness.seen(experiment, "kinds").detail
    assert harness.damage(harness.run("null_column", "visits", "kind")) == {"by_note": "changed", "kinds": "changed"}
    return experiment
