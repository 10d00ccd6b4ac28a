"""Making a version current outside a training run: saving, promoting and rolling back."""

from __future__ import annotations

from dataclasses import replace

from tan_core.errors import CheckFailed, TanError

from ..audit.checks import audit_files, require_passed
from ..registry.folder import Registry, new_version
from ..registry.layout import MANIFEST
from ..registry.pruning import rollback_target
from ..registry.save import manifest_file, to_files
from ..registry.trained import Trained


def save(trained: Trained, registry: Registry) -> str:
    """Audit a model, make it the folder's current version, and give that version's name."""
    files = to_files(trained)
    require_passed(audit_files(files))
    with registry.writing() as log:
        version = new_version()
        trained = replace(trained, version=version)
        trained = trained.with_lineage(model_id=registry.model_id() or version, rejected=False)
        registry.store(version, files | {MANIFEST: manifest_file(trained)})
        registry.make_current(version, log)
    return version


def promote(registry: Registry, version: str, force: bool) -> str:
    """Audit a version and make it current. One that failed its gates needs `force`."""
    version = registry.choose(version)  # before the lock makes a folder
    with registry.writing() as log:
        stored = registry.version(version)
        if stored.manifest().lineage.rejected and not force:
            raise CheckFailed(
                f"version {version} failed its gates: pass --force to promote it anyway"
            )
        require_passed(audit_files(stored.files()))
        registry.make_current(version, log)
    return version


def roll_back(registry: Registry) -> str:
    """Audit the version that was current before this one, and make it current again."""
    registry.choose()  # before the lock makes a folder
    with registry.writing() as log:
        version = rollback_target(registry, log)
        if version is None:
            raise TanError(f"{registry.root}: there is no earlier version to roll back to")
        require_passed(audit_files(registry.version(version).files()))
        registry.make_current(version, log, "rolled back")
    return version
