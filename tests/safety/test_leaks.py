"""The shop's rows, its password and the catalog's token all hold marked values. None may come out anywhere."""

import base64
import json
import re
import sqlite3
import zlib
from contextlib import closing

import pytest
import yaml

from datahub_twin.local.server import LocalCatalog

MARKED = re.compile(r"marked-|86753", re.IGNORECASE)
TOKEN = "marked-token-0815"


def text_of(file):
    """A database is searched byte by byte, and its compressed parts unpacked too."""
    text = file.read_bytes().decode("latin-1")
    if file.name == "evidence.db":
        with closing(sqlite3.connect(file)) as ledger:
            bodies = [json.loads(body) for (body,) in ledger.execute("select body from entries")]
        text += "".join(zlib.decompress(base64.b64decode(b["zlib"])).decode() for b in bodies if "zlib" in b)
    return text


@pytest.mark.slow
def test_no_value_password_or_token_comes_out(twin, temporary):
    config = twin.folder / "twin.yml"
    settings = yaml.safe_load(config.read_text())
    twin.environment |= {"PASSWORD": settings["warehouse"]["password"], "TOKEN": TOKEN}
    with LocalCatalog(twin.folder / ".twin/catalog.db", token=TOKEN) as catalog:
        settings["warehouse"]["password"] = "${PASSWORD}"
        settings["catalog"] |= {"server": catalog.url, "token": "${TOKEN}"}
        config.write_text(yaml.safe_dump(settings))
        scenario = twin.folder / "no_amounts.yml"
        scenario.write_text("fault: {kind: null_column, asset: raw.orders, column: amt}")

        cast = twin.json("run", scenario.name)["observed"]["public.codes"]
        assert cast["error"] == 'invalid input syntax for type integer: "<value>"'
        swept = twin.json("sweep", "--select=raw.custs", "--faults=null_column,duplicate_rows", "--rebuild=dbt")
        assert {"public.picky", "public.strict"} <= {
            name for e in swept["experiments"] for name, seen in e["observed"].items() if "error" in seen
        }
        twin.run("sweep", "--fresh")
        twin.run("repair", "--out", "repairs", "--all", "--on-few-rows")
        twin.run("nightly")
        twin.run("doctor")
        twin.run("export", "--out", "evidence.jsonl")
        twin.environment["TOKEN"] = "marked-wrong-token"
        twin.run("rank", exits=2)

    files = [file for file in (*twin.folder.rglob("*"), *temporary.rglob("*")) if file.is_file()]
    assert {".patch", ".html", ".md", ".csv", ".xml", ".db", ".jsonl"} <= {file.suffix for file in files}
    assert "null_column" in text_of(twin.folder / ".twin/catalog.db")
    assert [(file, found[0]) for file in files if (found := MARKED.search(text_of(file)))] == []
    assert not MARKED.search(twin.printed)
