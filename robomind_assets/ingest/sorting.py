"""Sharing a download's files out among a run's robots, while opening each file once."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from robomind_assets.contract.field_maps import built_in, built_in_names, unsupported
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import MachineError, RobomindError, counted
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.tasks import Inspection, Sorted, sort_file
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.files import SourceFile
from robomind_assets.source.recognition import (
    EITHER,
    UNKNOWN,
    by_kind,
    is_named_for,
    kind_by_folder,
)
from robomind_assets.workers.pool import Workers


class Sorter:
    def __init__(self, robots: Sequence[Robot], register: Register) -> None:
        self.robots, self.register = tuple(robots), register
        self.misfits: dict[str, str] = {}
        """For a robot, what is wrong with some file that is not its own."""
        self._sorted: dict[SourceFile, Sorted] = {}

    def inspect(
        self, robot: Robot, workers: Workers, files: Sequence[SourceFile]
    ) -> dict[SourceFile, Inspection | RobomindError]:
        """Those of the files that are this robot's. What is another's is kept for its turn."""
        unread = [file for file in files if file not in self._sorted]
        if unread:
            workers.warm_up(sort_file.__module__)
            Writer.warm_up()
        results = workers.map(partial(sort_file, self.robots), unread, "Checking")
        for file, result in zip(unread, results, strict=True):
            self._sorted[file] = self.settle(robot, file, result)
        results_of = ((file, self._sorted[file].results) for file in files)
        return {file: results[robot.name] for file, results in results_of if robot.name in results}

    def kind_of(self, file: SourceFile) -> str:
        """Of one that has been inspected."""
        return self._sorted[file].kind

    def inspections(self, robot: Robot) -> list[Inspection]:
        """Of its loose files, so far."""
        results = (found.results.get(robot.name) for found in self._sorted.values())
        return [result for result in results if isinstance(result, Inspection)]

    def has_any(self, robot: Robot, workers: Workers, files: Sequence[SourceFile]) -> bool:
        """Whether some file is this robot's, or some archive may be."""
        possible = [file for file in files if not self.register.rules_out(robot, file)]
        loose = [file for file in possible if file.is_loose]
        return len(loose) < len(possible) or bool(self.inspect(robot, workers, loose))

    def settle(self, asker: Robot, file: SourceFile, result: Sorted | RobomindError) -> Sorted:
        """Note whose it is. One that is no one's is rejected by the first who might want it."""
        is_lasting = not isinstance(result, MachineError)
        if isinstance(result, RobomindError):
            kind, takers = by_kind(kind_by_folder(file), self.robots)
            result = Sorted(
                kind, dict.fromkeys(takers, result), dict.fromkeys([asker.name], result)
            )
        if result.kind == UNKNOWN:
            known = (asker, *self.robots, *map(built_in, built_in_names()))
            owner = next((r for r in known if is_named_for(r, file.name)), asker)
            objection = result.objections.get(owner.name) or result.objections[asker.name]
            if owner in self.robots:
                result = result._replace(results={owner.name: objection})
            else:
                result = result._replace(kind=owner.name)
        for name, objection in result.objections.items():
            self.misfits.setdefault(name, f"{file.source_key}: {objection}")
        if is_lasting:
            declined = (robot for robot in self.robots if robot.name not in result.results)
            is_taken = any(isinstance(one, Inspection) for one in result.results.values())
            self.register.note(file, result.kind, declined, is_taken)
        return result

    def settle_archive(self, asker: Robot, archive: SourceFile) -> None:
        """One that gave no member is, like a file that is no one's, left to the first who asked."""
        declined = (robot for robot in self.robots if robot != asker)
        self.register.note(archive, kind_by_folder(archive), declined)

    def others(self, files: Iterable[SourceFile]) -> dict[str, int]:
        return self.register.count_others(files, self.robots)


def describe_others(counts: Mapping[str, int]) -> str:
    """One line."""

    def described(kind: str) -> str:
        if kind in unsupported():
            return f"{kind}, {unsupported()[kind].reason}"
        return (
            f"{kind}, which only a folder such as h5_NAME tells apart" if EITHER in kind else kind
        )

    listed = "; ".join(f"{count:,} of {described(kind)}" for kind, count in counts.items())
    mapped = [kind for kind in counts if kind not in unsupported() and EITHER not in kind]
    option = f" To take a robot's, add --robot {mapped[0]}, or --robot all." if mapped else ""
    return f"Left {counted(sum(counts.values()), 'file')} alone: {listed}.{option}"
