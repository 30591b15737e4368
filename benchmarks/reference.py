"""Runs pypaimon's importer: `python -m benchmarks.reference local|ray INPUT WAREHOUSE`."""

import sys

from pypaimon.benchmark.act import robomind_agilex


def main(mode: str, source: str, warehouse: str) -> None:
    if mode == "local":
        robomind_agilex.run_local_pipeline(source, warehouse)
        return
    from robomind_assets.workers.quiet_ray import quiet_node

    # Its own `ray.init` would call cloud metadata addresses. This also makes it start sooner.
    with quiet_node():
        robomind_agilex.run_ray_pipeline(source, warehouse)


if __name__ == "__main__":
    main(*sys.argv[1:])
