"""Telling a file's fault from the machine's, by how the files beside it fared."""

from collections.abc import Mapping

from robomind_assets.errors import CrashError, MachineError, RobomindError, SourceError
from robomind_assets.lake.write.records import SetAside
from robomind_assets.source.files import SourceFile


def blame(
    errors: Mapping[SourceFile, RobomindError], tried: int, known: Mapping[str, SetAside]
) -> dict[SourceFile, RobomindError]:
    """`errors`, of that many files, with a SourceError wherever the file's content is the cause.

    If the machine failed on every file, so does the run. Files that it is `known` to fail on do
    not count, or one bad sector would stop every later run that has nothing else to do.
    """
    faults = {file: error for file, error in errors.items() if isinstance(error, MachineError)}
    if len(faults) < tried:
        return {
            file: SourceError(str(error)) if isinstance(error, CrashError) else error
            for file, error in errors.items()
        }
    for file, error in faults.items():
        if file.path not in known or known[file.path].reason != str(error):
            subject = "The one file" if tried == 1 else f"Each of the {tried:,} files"
            raise MachineError(
                f"{subject} that this run tried failed, so the machine may be at fault. "
                f"{file.path}: {error}. Nothing was rejected; run again once that is put right."
            )
    return dict(errors)
