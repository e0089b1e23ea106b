"""The flags that several commands take, and the reading of their values."""

import click

from datahub_twin.errors import InputError

rows_option = click.option(
    "--rows",
    type=click.Choice(["full", "sample", "schema", "generated"], case_sensitive=False),
    help="What the shadow holds; generated reads no row of the warehouse. Default: warehouse.rows.mode.",
)
"""It sets `Invocation.rows`, and is not passed to the command's function."""

rebuild_option = click.option(
    "--rebuild",
    type=click.Choice(["auto", "dbt"], case_sensitive=False),
    help="auto replays dbt's statements where that is exact (the default); dbt runs the dbt program each time.",
)

share_option = click.option(
    "--share", metavar="S", help="The share of the rows for each fault that takes one, such as 0.05 or 5%."
)


def split_words(given: tuple[str, ...]) -> list[str]:
    """`--faults a,b --faults c` gives three words."""
    return [word.strip() for text in given for word in text.split(",") if word.strip()]


def split_selection(given: tuple[str, ...]) -> list[str]:
    """As `split_words`, but a comma between dbt's selectors stays, and means that all of them must hold."""
    from datahub_twin.dbt.selectors import looks_like_selector

    words = []
    for text in given:
        parts = split_words((text,))
        words += [",".join(parts)] if parts and all(map(looks_like_selector, parts)) else parts
    return words


def seconds_in(flag: str, text: str | None) -> float | None:
    """A flag's duration, or None if it was left out."""
    from datahub_twin.settings import parse_duration

    try:
        seconds = None if text is None else parse_duration(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}.") from None
    if seconds == 0:
        raise InputError(f"{flag} must be more than 0.")
    return seconds
