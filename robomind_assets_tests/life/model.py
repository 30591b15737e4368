"""What a warehouse should hold, as the docs say it. Nothing here comes from the product."""

from dataclasses import dataclass, field

import h5py
import numpy as np

from robomind_assets_tests.support import FRONT

# Folder -> split and outcome.
PLACES = {
    "success_episodes/train": ("train", True),
    "success_episodes/val": ("eval", True),
    "success_episodes/test": ("test", True),
    "success_episodes": ("unassigned", True),
    "failed_episodes/train": ("train", False),
}
TASK = "task"
CORRECTED = "action_joint_position_left"


@dataclass
class Episode:
    """`folders` are where its files were at the last ingest."""

    joints: list
    images: list
    is_stuck: bool
    folders: set
    sheet: str | None = None
    edits: dict = field(default_factory=dict)
    task_label: dict = field(default_factory=dict)
    frame_edits: dict = field(default_factory=dict)
    corrections: dict = field(default_factory=dict)
    rewards: dict = field(default_factory=dict)
    deleted_frames: set = field(default_factory=set)
    is_deleted: bool = False
    is_dropped: bool = False

    @classmethod
    def read(cls, path, folders):
        with h5py.File(path) as file:
            puppet = [file[f"puppet/joint_position_{side}"][()] for side in ("left", "right")]
            images = [image.tobytes() for image in file[FRONT.dataset]]
            joints = file["master/joint_position_left"][()].tolist()
        return cls(joints, images, not np.ptp(puppet, axis=1).any(), folders)

    def edit(self, values):
        self.edits |= values
        self.task_label = {k: v for k, v in self.task_label.items() if k not in values}

    def clear(self, *names):
        for layer in (self.edits, self.task_label):
            for name in names:
                layer.pop(name, None)

    def drop(self):
        """Its labels would come back with it, and nothing else."""
        self.is_deleted = self.is_dropped = True
        self.corrections, self.rewards, self.deleted_frames = {}, {}, set()

    def row(self):
        splits, outcomes = zip(*(PLACES[folder] for folder in self.folders), strict=True)
        found = {
            "split": min(splits, key=["train", "eval", "test", "unassigned"].index),
            "success": all(outcomes),
            "instruction": self.sheet,
            "quality_status": int(self.is_stuck),
            "quality_reason": "both arms are stuck for the whole episode"
            if self.is_stuck
            else None,
        }
        return found | self.edits | self.task_label

    def is_broken(self, frame):
        return not self.images[frame].startswith(b"\xff\xd8")

    def frames(self):
        return [
            {
                "frame_index": at,
                "quality_status": 2 if self.is_broken(at) else self.frame_edits.get(at, 0),
                CORRECTED: self.corrections.get(at, self.joints[at]),
                FRONT.column: self.images[at],
                "reward": self.rewards.get(at),
            }
            for at in range(len(self.joints))
            if at not in self.deleted_frames
        ]

    def samples(self):
        """Frame -> its left arm's action, for those that ACT trains on."""
        row = self.row()
        is_used = (row["split"], row["success"], row["quality_status"]) == ("train", True, 0)
        frames = self.frames() if is_used and not self.is_deleted else []
        return {f["frame_index"]: f[CORRECTED] for f in frames if not f["quality_status"]}
