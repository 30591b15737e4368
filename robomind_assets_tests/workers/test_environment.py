import os
import sys
from pathlib import Path

import robomind_assets
from robomind_assets.workers.environment import worker_environment


def test_a_checkout_as_the_current_folder_comes_last_but_before_another_copy(tmp_path, monkeypatch):
    checkout = Path(robomind_assets.__file__).parents[1]
    standard, installed = tmp_path / "standard", tmp_path / "installed"
    monkeypatch.chdir(checkout)
    monkeypatch.setattr(sys, "path", ["", str(standard), str(installed)])

    def order():
        return [Path(entry) for entry in worker_environment()["PYTHONPATH"].split(os.pathsep)]

    assert order() == [standard, installed, checkout]
    (installed / "robomind_assets").mkdir(parents=True)
    assert order() == [standard, checkout, installed]
