from pathlib import Path

import pytest

from robomind_assets.errors import SettingError
from robomind_assets.training.checkpoints import load_state, save_checkpoint


def save(folder, step, is_killed=False):
    def save_policy(to):
        (to / "model").write_text(str(step))
        if is_killed:
            (to / "half").touch()
            raise KeyboardInterrupt

    losses = {"train": [(1, 2.0)], "train_l1": [(1, 1.0)], "eval_l1": []}
    save_checkpoint(folder, {"provenance": {"step": step}, "losses": losses}, save_policy)


def saved_steps(folder):
    return load_state(folder, True)["provenance"]["step"], int((folder / "model").read_text())


def test_a_run_killed_in_its_first_save_starts_afresh(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, 1, is_killed=True)
    with pytest.raises(SettingError, match="without --resume"):
        load_state(tmp_path, True)
    assert load_state(tmp_path, False) is None
    save(tmp_path, 1)
    assert not (tmp_path / "half").exists()
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, 2, is_killed=True)
    assert saved_steps(tmp_path) == (1, 1)


@pytest.mark.parametrize("moves", range(5))
def test_a_save_killed_while_its_files_move_is_finished(tmp_path, monkeypatch, moves):
    replace, allowed = Path.replace, iter(range(moves))

    def replace_until_killed(file, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        replace(file, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_killed)
        with pytest.raises(KeyboardInterrupt):
            save(tmp_path, 1)
    with pytest.raises(SettingError, match="Add --resume"):
        load_state(tmp_path, False)
    assert saved_steps(tmp_path) == (1, 1)


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_of_other_files_is_refused_either_way(tmp_path, resume):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(SettingError, match=r"holds no run\. Choose another"):
        load_state(tmp_path, resume)
