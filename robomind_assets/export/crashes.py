"""The workers word a crash for ingest, which has other remedies."""

from robomind_assets.errors import CrashError, RobomindError


def as_export_error(error: RobomindError, work: str, remedy: str = "") -> RobomindError:
    if isinstance(error, CrashError):
        return CrashError(f"Workers kept crashing or hanging on {work}. {remedy or 'Run again.'}")
    return error
