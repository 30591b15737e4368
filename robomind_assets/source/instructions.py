"""The task-to-instruction table that RoboMIND publishes beside its files."""

import os
from collections import defaultdict

from robomind_assets.errors import SettingError
from robomind_assets.source.sheets import read_sheet


class Instructions:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._exact: dict[str, str] = {}
        self._any_case: dict[str, set[str]] = defaultdict(set)
        for where, cells in read_sheet(path, ("task", "instruction")):
            task, text = cells.get("task"), cells.get("instruction")
            if not task or not text:
                continue
            if self._exact.setdefault(task, text) != text:
                raise SettingError(f"{where} gives {task} a second instruction. Keep one.")
            self._any_case[task.casefold()].add(text)
        if not self._exact:
            raise SettingError(f"{path} has no row with a task and an instruction. Fill them in.")

    def for_task(self, task: str) -> str | None:
        """Letter case is ignored, unless the table uses it to tell two tasks apart."""
        task = task.strip()
        candidates = self._any_case.get(task.casefold(), set())
        return next(iter(candidates)) if len(candidates) == 1 else self._exact.get(task)
