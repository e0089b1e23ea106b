"""Opening the two sides of a pull request, each from a manifest or a project's folder."""

import logging
from contextlib import ExitStack
from pathlib import Path

from datahub_twin.check.differences import Version
from datahub_twin.check.reproduce import files_for
from datahub_twin.check.sides import Side, version_of
from datahub_twin.dbt.manifest import read_manifest
from datahub_twin.dbt.project import DbtProject
from datahub_twin.dbt.variants import open_variant
from datahub_twin.errors import DbtError, InputError

log = logging.getLogger(__name__)


class Opening:
    """One side. dbt starts on a folder at once, in the background. Whatever is opened lasts as long as `stack`."""

    def __init__(self, name: str, stack: ExitStack, configured: DbtProject | None, path: Path | None) -> None:
        """Without a `path`, it is the configured project."""
        self._name, self._stack, self._configured = name, stack, configured
        if path and (path / "manifest.json").is_file() and not (path / "dbt_project.yml").exists():
            path /= "manifest.json"
        self._source: Version | DbtProject
        if path and not path.is_dir():
            log.info("Reading the %s from %s", name, path)
            self._source = Version(*read_manifest(path))
        elif configured is None:
            cause = "Twin can parse a dbt project only if the config has a `dbt` section."
            raise InputError(cause, "Give two manifests.")
        else:
            self._folder = path.resolve() if path else configured.folder
            log.info("Parsing the %s, in %s", name, self._folder)
            self._source = stack.enter_context(open_variant(configured, {}, self._folder)) if path else configured
            self._source.worker.waiting_for = f"dbt to parse the {name}"

    def side(self) -> Side:
        """Wait for dbt, if it is parsing."""
        source, configured = self._source, self._configured
        if isinstance(source, DbtProject):
            try:
                return Side(self._name, version_of(source), lambda: source)
            except DbtError as error:
                cause, fix = (text.replace(str(source.folder), str(self._folder)) for text in (error.cause, error.fix))
                raise DbtError(cause.replace("The dbt project", f"The {self._name}", 1), fix) from None
        if configured is None:
            return Side(self._name, source)

        def reproduced() -> DbtProject:
            files = files_for(source.manifest, configured.manifest, configured.folder)
            if not files:
                return configured
            log.info("Making the %s from its manifest, in a copy of the project", self._name)
            return self._stack.enter_context(open_variant(configured, files))

        return Side(self._name, source, reproduced)


def both_sides(base: Opening, head: Opening) -> tuple[Side, Side]:
    sides = base.side(), head.side()
    names = [side.manifest.project_name for side in sides]
    if all(names) and names[0] != names[1]:
        raise InputError(f"The base is of the dbt project {names[0]}, and the head of {names[1]}.", "Give two of one.")
    return sides
