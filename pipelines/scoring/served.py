"""Telling a model's log which of its versions an output names, so that pruning spares them."""

from __future__ import annotations

from collections.abc import Iterable

from ..registry.folder import Registry
from ..registry.log import EventName
from ..runtime.secrets import one_line
from .outputs.base import Output


class ServedLog:
    """A scorer may have no right to write to the model folder. Then it scores, and says so."""

    def __init__(self, registry: Registry, output: Output) -> None:
        self._registry = registry
        self._output = output
        self._log = registry.log()
        self.notes: list[str] = []

    def announce(self, versions: Iterable[str]) -> None:
        """Before any of their scores is published, so that no kill can leave one unlogged."""
        for version in sorted(set(versions) - self._logged()):
            self._add("served", version)

    def settle(self) -> None:
        """Make the log agree with the output and its history."""
        stored = [*self._output.current([]).values(), *self._output.history()]
        named = {each.record.model_version for each in stored if each.record}
        self.announce(named.intersection(self._registry.versions()))
        if all(each.record for each in stored):  # scores without a record may name any version
            for version in sorted(self._logged() - named):
                self._add("retired", version)

    def _logged(self) -> set[str]:
        pairs = self._log.serving()
        return {version for version, output in pairs if output == self._output.identity}

    def _add(self, event: EventName, version: str) -> None:
        try:
            self._log.add(event, version, self._output.identity)
        except OSError as error:
            self.notes = [
                f"{self._registry.root} could not log which versions served, so pruning will "
                f"not spare them: {one_line(error)}"
            ]
