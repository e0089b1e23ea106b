"""One Spark session, with time limits, and errors that hold no value from a row."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql.types import StructField

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.protocol import TIMED_OUT, Answer, StatementError
from datahub_twin.runners.spark.failures import translated
from datahub_twin.runners.spark.values import plain

MOST_ROWS = 100_000
"""Of the answer to a query that a dbt macro makes."""


class Session:
    def __init__(self, spark: Any, where: str, asked: Mapping[str, str]) -> None:
        self.asked = asked
        """The settings in `warehouse.url`."""
        self._spark, self._where = spark, where
        self._usual: dict[str, str | None] = {}
        self._changed: Mapping[str, str] = {}
        self.interrupted = False

    def rows(self, sql: str, seconds: float | None = None) -> list[tuple[Any, ...]]:
        """Run one of Twin's own statements. None of them returns rows of a table."""
        with self._running(seconds):
            return [tuple(row) for row in self._spark.sql(sql).collect()]

    def answer(self, sql: str, seconds: float) -> Answer:
        with self._running(seconds):
            frame = self._spark.sql(sql)
            rows = [tuple(row) for row in frame.limit(MOST_ROWS + 1).collect()]
            fields = frame.schema.fields
        if len(rows) > MOST_ROWS:
            raise StatementError(f"a macro's query returns more than {MOST_ROWS:,} rows", "54000")
        return _answer(fields, rows)

    def fetch(self, query: str, seconds: float, limit: int) -> Answer:
        """The first rows of a query, as plain Python values. An interval of months, which Python lacks, is text."""
        with self._running(seconds):
            frame = self._spark.sql(query)
            fields = frame.schema.fields
            names = [f"c{index}" for index in range(len(fields))]
            lacking = (re.search("interval (year|month)", field.dataType.simpleString()) for field in fields)
            picked = [f"string({name})" if as_text else name for name, as_text in zip(names, lacking, strict=True)]
            frame = frame.toDF(*names).selectExpr(*picked).limit(limit)
            kinds = [field.dataType for field in frame.schema.fields]
            return _answer(fields, [tuple(map(plain, row, kinds)) for row in frame.collect()])

    def fields(self, query: str) -> list[StructField]:
        with self._running(None):
            return list(self._spark.sql(query).schema.fields)

    def refresh(self, table: str) -> None:
        """Make Spark forget what it knows of a table's files."""
        with self._running(None):
            self._spark.catalog.refreshTable(table)

    def files(self, table: str) -> list[str]:
        """The files that Spark knows a table to have, as far as its format tells."""
        with self._running(None):
            return sorted(self._spark.table(table).inputFiles())

    def setting(self, key: str) -> str | None:
        with suppress(StatementError), self._running(None):
            value: str | None = self._spark.conf.get(key)
            return value
        return None

    def configure(self, settings: Mapping[str, str]) -> None:
        """Set these for good. One that only Spark's start can set is left as it is."""
        with self._running(None):
            for key, value in settings.items():
                if self._spark.conf.isModifiable(key):
                    self._spark.conf.set(key, value)

    def switch(self, settings: Mapping[str, str]) -> None:
        """Set these in place of those of the last switch."""
        self._usual |= {key: self.setting(key) for key in settings if key not in self._usual}
        changed = {key: value for key, value in settings.items() if value != self._usual[key]}
        for key in self._changed.keys() - changed.keys():
            with suppress(StatementError), self._running(None):
                if (usual := self._usual[key]) is None:
                    self._spark.conf.unset(key)
                else:
                    self._spark.conf.set(key, usual)
        self.configure({key: value for key, value in changed.items() if value != self._changed.get(key)})
        self._changed = changed

    def interrupt(self) -> None:
        self.interrupted = True
        self._cancel()

    def _cancel(self) -> None:
        with suppress(Exception):  # The statement that it is meant for reports any trouble.
            self._spark.interruptAll()

    @contextmanager
    def _running(self, seconds: float | None) -> Iterator[None]:
        if self.interrupted:
            raise WarehouseError("The run was interrupted.")
        ended, late = threading.Event(), threading.Event()

        def watch() -> None:
            wait = seconds
            # Again and again, since a statement cannot be stopped between two of its jobs.
            while not ended.wait(wait):
                late.set()
                self._cancel()
                wait = 0.5

        watcher = threading.Thread(target=watch, daemon=True)
        if seconds:
            watcher.start()
        try:
            yield
        except (StatementError, WarehouseError):
            raise
        except Exception as error:  # py4j, gRPC and pyspark have no class in common
            if self.interrupted:
                raise WarehouseError("The run was interrupted.") from None
            if late.is_set():
                raise StatementError(f"it was stopped at its time limit of {seconds:g} s", TIMED_OUT) from None
            raise translated(error, self._where) from None
        except BaseException:
            self._cancel()
            raise
        finally:
            ended.set()
            if seconds:
                watcher.join()


def _answer(fields: list[StructField], rows: list[tuple[Any, ...]]) -> Answer:
    description = tuple((f.name, f.dataType.simpleString(), None, None, None, None, f.nullable) for f in fields)
    return Answer(description or None, rows, "OK", len(rows))
