"""What `scale` times inside a process of its own: `python -m benchmarks.probes sensor|dataset`."""

import os
import resource
import sys
import time


def sensor() -> None:
    import dagster as dg

    from robomind_assets.definitions import defs

    options = {"definitions": defs, "resources": defs.resources}
    with dg.DagsterInstance.get() as instance:
        cursors = {}
        for _ in range(3):  # The first ticks make the cursors that later ones go by.
            began = time.perf_counter()
            for each in defs.sensors:
                with dg.build_sensor_context(
                    instance, cursors.get(each.name), **options
                ) as context:
                    cursors[each.name] = each.evaluate_tick(context).cursor
        print(time.perf_counter() - began)


def dataset() -> None:
    from benchmarks.training import samples_a_second
    from robomind_assets.training import ActDataset

    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    began = time.perf_counter()
    opened = ActDataset(os.environ["ROBOMIND_WAREHOUSE"])
    print(time.perf_counter() - began, *(samples_a_second(opened) for _ in range(5)))


if __name__ == "__main__":
    {"sensor": sensor, "dataset": dataset}[sys.argv[1]]()
