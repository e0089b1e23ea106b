"""The one rebuild loop: walk in order, block below a failure, and stop where nothing differs.

The control, a trial, the gate and the repair's proof all call `Rebuilder.rebuild`. It alone decides what is built,
whatever the method; the project's `ModelBuilder` and the shadow only build what they are handed.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import cast

from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.results import Baseline, Blocked, Failure, Result, is_missing, look_at
from datahub_twin.names import RelationName
from datahub_twin.progress import Step, slow_step
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.methods import Method
from datahub_twin.project.model import Compiled
from datahub_twin.project.protocol import ModelBuilder, OnlyInFull, Project
from datahub_twin.runners.protocol import Shadow, StatementError, Transactional

# The two builds of the control are this far apart on the pinned clock, within one minute. So a `now()` column shows
# as unstable, while "the last 30 days" stays comparable however long a sweep takes.
_TICK = timedelta(seconds=1.234567)


@dataclass(frozen=True)
class Rebuilt:
    results: dict[Key, Result] = field(default_factory=dict)
    """What came out otherwise than its baseline. All else is as in the control."""
    compiled: dict[RelationName, Compiled] = field(default_factory=dict)
    """The SQL of each model that was built."""
    replaced: set[RelationName] = field(default_factory=set)
    """The names whose earlier relation is retired."""
    only_in_full: dict[RelationName, str] = field(default_factory=dict)
    """The models that were to have an ordinary run and were built in full instead, and why."""


def _middle_of_this_minute() -> datetime:
    return datetime.now(UTC).replace(second=30, microsecond=0)


@dataclass(frozen=True)
class Rebuilder:
    shadow: Shadow
    method: Method
    graph: BuildGraph
    builder: ModelBuilder
    instant: datetime = field(default_factory=_middle_of_this_minute)
    """What the clock says under replay."""
    given_up: Mapping[Key, str] = field(default_factory=dict)
    """What is not even tried, and counts as failed; and why."""

    @property
    def name(self) -> str:
        return self.method.value

    def for_project(self, project: Project) -> "Rebuilder":
        """One like this, on the same shadow and clock, for another version of the project."""
        return replace(self, builder=project.builder(self.method, self.shadow))

    def for_clone(self, shadow: Shadow) -> "Rebuilder":
        return replace(self, shadow=shadow, builder=self.builder.for_clone(shadow))

    def build_all(self, *, again: bool, tolerated: Collection[Key], failed: Mapping[Key, Failure] = {}) -> Rebuilt:
        """Build and commit everything, as a whole run of the project does. `again` moves the pinned clock on."""
        if self.method is Method.REPLAY:
            cast(Transactional, self.shadow).pin_clock(self.instant + _TICK if again else self.instant)
        self.builder.start(again=again)
        self.shadow.commit()
        keys = self.graph.order()
        with slow_step("Building the control") as step:
            step.total = len(keys)
            return self.rebuild(keys, changed=keys, tolerated=tolerated, failed=failed, commit=True, step=step)

    def rebuild(
        self,
        keys: Sequence[Key],
        *,
        changed: Collection[Key],
        baselines: Mapping[Key, Baseline] = {},
        tolerated: Collection[Key] = (),
        failed: Mapping[Key, Result] = {},
        ordinary: Collection[Key] = (),
        commit: bool = False,
        step: Step | None = None,
    ) -> Rebuilt:
        """Go through `keys` in order, and build each that is `changed` itself or has an input that differs.

        What comes out equal to its baseline does not differ. What fails is left as it was, and blocks all below it
        unless it is `tolerated`. `failed` are inputs that are known to be missing. A model in `ordinary` is run on
        what it holds, and every other is built in full.
        """
        rebuilt, changed, tolerated = Rebuilt({**failed}), set(changed), set(tolerated)
        differing, waiting = changed.difference(keys), dict.fromkeys(keys)
        apart = {*ordinary, *self.given_up}

        def is_blocked(key: Key) -> bool:
            return any(is_missing(rebuilt.results.get(name)) for name in self.graph.known_inputs(key) - tolerated)

        while waiting:
            key = next(iter(waiting))
            is_touched = key in changed or not differing.isdisjoint(self.graph.inputs(key))
            if is_blocked(key):
                done: Mapping[Key, Result | None] = {key: Blocked()}
            elif not is_touched and self.method.builds_one_by_one:
                done = {key: None}
            elif key in self.given_up:
                done = {key: Failure(self.given_up[key])}
            elif isinstance(key, RelationName) and key in ordinary:
                done = self._increment(key, baselines, rebuilt)
            else:
                batch = self._next_batch(waiting, lambda other: is_blocked(other) or other in apart)
                done = self._build(batch, baselines, rebuilt)
            for name, result in done.items():
                del waiting[name]
                if result is not None:
                    rebuilt.results[name] = result
                    differing.add(name)
            if step:
                step.done += len(done)
            if commit:
                self.shadow.commit()
        return rebuilt

    def _next_batch(self, waiting: Collection[Key], must_wait: Callable[[Key], bool]) -> list[Key]:
        """The first that waits. For the program, also the models of its kind that it would build in the right order."""
        first, models = next(iter(waiting)), self.graph.models
        if self.method.builds_one_by_one or first not in models:
            return [first]
        kind = models[cast(RelationName, first)].kind
        batch: dict[Key, None] = {}
        for key in waiting:
            if isinstance(key, RelationName) and key in models and models[key].kind is kind and not must_wait(key):
                unbuilt = (name for name in self.graph.inputs(key) if name in waiting)
                if all(name in batch and name in models[key].inputs for name in unbuilt):
                    batch[key] = None
        return list(batch)

    def _compare(self, key: Key, baselines: Mapping[Key, Baseline]) -> Result | None:
        """Look at what was built. None means that it equals its baseline."""
        baseline = baselines.get(key)
        result = look_at(self.shadow, key, baseline.masked if baseline else ())
        return None if baseline and result == baseline.summary else result

    def _increment(
        self, name: RelationName, baselines: Mapping[Key, Baseline], rebuilt: Rebuilt
    ) -> dict[Key, Result | None]:
        try:
            error = self.builder.increment(self.graph.models[name])
        except OnlyInFull as reason:
            rebuilt.only_in_full[name] = reason.cause
            return self._build([name], baselines, rebuilt)
        return {name: Failure.of(error) if error else self._compare(name, baselines)}

    def _build(
        self, batch: Sequence[Key], baselines: Mapping[Key, Baseline], rebuilt: Rebuilt
    ) -> dict[Key, Result | None]:
        """Build each in full, and compare it. One that the program skipped is left out."""
        names = [key for key in batch if not isinstance(key, Consumer)]
        if not names:
            return {key: self._compare(key, baselines) for key in batch}
        done: dict[Key, Result | None] = {}
        try:
            with self._replacing(names) as put_back:
                built = self._create(names)
                for name in names:
                    made = built.get(name)
                    if name not in built:
                        put_back(name)
                    elif isinstance(made, StatementError):
                        put_back(name)
                        done[name] = Failure.of(made)
                    else:
                        if made:
                            rebuilt.compiled[name] = made
                        done[name] = self._compare(name, baselines)
                        if done[name] is None and self.method.builds_one_by_one:
                            # The control's own relation comes back, and with it all that was built on it.
                            put_back(name)
                        else:
                            rebuilt.replaced.add(name)
        except StatementError as error:
            return dict.fromkeys(names, Failure.of(error))
        return done

    def _create(self, names: Sequence[RelationName]) -> Mapping[RelationName, Compiled | StatementError | None]:
        """Have the shadow build a view, or the builder its models."""
        if names[0] not in self.graph.views:
            return self.builder.build([self.graph.models[name] for name in names])
        try:
            self.shadow.build(self.graph.views[names[0]])
        except StatementError as error:
            return {names[0]: error}
        return {names[0]: None}

    @contextmanager
    def _replacing(self, names: Sequence[RelationName]) -> Iterator[Callable[[RelationName], None]]:
        """Free the names, and yield a function that gives one of them its earlier relation back."""
        if self.method is Method.REPLAY:
            [name] = names
            with cast(Transactional, self.shadow).savepoint() as savepoint:
                self.shadow.retire(name)
                yield lambda _: savepoint.undo()
        else:
            for name in names:
                self.shadow.retire(name)
            yield self.shadow.restore
