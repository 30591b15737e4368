"""Five assets in our graph's shape that do nothing: what Dagster alone costs."""

import dagster as dg

_PER_FILE = {"partitions_def": dg.StaticPartitionsDefinition(["new"])}
_GRAPH = {
    "episode": ([], _PER_FILE),
    "frame": (["episode"], _PER_FILE),
    "canonical_action": (["frame"], _PER_FILE),
    "stat": (["episode", "canonical_action"], {}),
    "info": (["episode", "canonical_action", "stat"], {}),
}


def _nothing() -> None:
    pass


defs = dg.Definitions(
    assets=[dg.asset(name=n, deps=deps, **more)(_nothing) for n, (deps, more) in _GRAPH.items()],
    executor=dg.in_process_executor,
)
