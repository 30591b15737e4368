"""RoboMIND recordings as versioned Apache Paimon tables."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "backfill_canonical_action",
    "backfill_canonical_action_ray",
    "clear_labels",
    "drop_episodes",
    "expire_versions",
    "export_version",
    "ingest_local",
    "ingest_ray",
    "label_episodes",
    "label_from_csv",
    "refresh_action_statistics",
    "run_local_pipeline",
    "run_ray_pipeline",
    "split_episodes",
    "warehouse_status",
]

_MODULES = {
    "drop_episodes": "curation.dropping",
    "expire_versions": "curation.expiring",
    "clear_labels": "curation.labelling",
    "export_version": "export.api",
    "label_episodes": "curation.labelling",
    "label_from_csv": "curation.labelling",
    "split_episodes": "curation.splitting",
    "warehouse_status": "curation.status",
}
"""Those that are not the contract's."""

if TYPE_CHECKING:
    from robomind_assets.curation.dropping import drop_episodes
    from robomind_assets.curation.expiring import expire_versions
    from robomind_assets.curation.labelling import clear_labels, label_episodes, label_from_csv
    from robomind_assets.curation.splitting import split_episodes
    from robomind_assets.curation.status import warehouse_status
    from robomind_assets.export.api import export_version
    from robomind_assets.pipeline.api import (
        backfill_canonical_action,
        backfill_canonical_action_ray,
        ingest_local,
        ingest_ray,
        refresh_action_statistics,
        run_local_pipeline,
        run_ray_pipeline,
    )


def __getattr__(name: str) -> object:
    """Lazy, so that workers and training code import this package without Dagster."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'pipeline.api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
