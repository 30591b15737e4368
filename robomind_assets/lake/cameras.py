"""Which cameras to read, in which episodes, and at what size."""

from collections import Counter
from collections.abc import Callable, Sequence

from robomind_assets.contract.robot import Camera, Robot
from robomind_assets.errors import NoSamplesError, SettingError, counted, name_some
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.keys import listed
from robomind_assets.lake.version import Version


def choose_cameras(known: Sequence[Camera], names: Sequence[str] | None) -> tuple[Camera, ...]:
    by_name = {camera.name: camera for camera in known}
    chosen = list(by_name) if (asked := listed(names)) is None else asked
    if unknown := [name for name in chosen if name not in by_name]:
        raise SettingError(f"There is no camera {unknown[0]!r}. Choose from {', '.join(by_name)}.")
    return tuple(by_name[name] for name in chosen)


def cameras_to_read(
    robot: Robot, episodes: Sequence[Episode], names: Sequence[str] | None, depth: bool = False
) -> tuple[tuple[Camera, ...], tuple[Camera, ...]]:
    """For colour and for depth. With no `names`, those that most of the episodes have."""
    known = robot.rgb_cameras
    colour = _usual(known, episodes) if names is None else choose_cameras(known, names)
    if not depth:
        return colour, ()
    if not robot.depth_cameras:
        raise SettingError(f"{robot.name} has no depth camera. Leave out `depth`.")
    if names is not None:
        return colour, choose_cameras(robot.depth_cameras, names)
    by_name = {camera.name: camera for camera in robot.depth_cameras}
    beside = tuple(by_name[camera.name] for camera in colour if camera.name in by_name)
    return colour, beside or robot.depth_cameras


def _usual(known: Sequence[Camera], episodes: Sequence[Episode]) -> tuple[Camera, ...]:
    """If no camera is in most episodes, the commonest set of them."""
    sets = Counter(tuple(filter(episode.has, known)) for episode in episodes)
    counts = {camera: sum(n for own, n in sets.items() if camera in own) for camera in known}
    return tuple(c for c in known if 2 * counts[c] > len(episodes)) or sets.most_common(1)[0][0]


def with_cameras(
    episodes: Sequence[Episode],
    cameras: Sequence[Camera],
    are_named: bool,
    warn: Callable[[str], None],
) -> list[Episode]:
    """Those that have all of them. One that was asked for by name is never left out."""
    lacking = [e for e in episodes if not all(map(e.has, cameras))]
    if not lacking:
        return list(episodes)
    what = " or ".join(_title(c) for c in cameras if not all(e.has(c) for e in lacking))
    keys = name_some([episode.source_episode_key for episode in lacking], 3)
    remedy = "Choose other `cameras`" + ", or no `depth`" * any(c.is_depth for c in cameras)
    if are_named:
        raise SettingError(f"There is no {what} in {keys}. {remedy}.")
    if len(lacking) == len(episodes):
        raise NoSamplesError(f"Every chosen episode lacks the {what}. {remedy}.")
    warn(
        f"Left out {len(lacking):,} of {counted(len(episodes), 'episode')}, with no {what}: {keys}."
    )
    return [e for e in episodes if all(map(e.has, cameras))]


def common_size(
    version: Version, episodes: Sequence[Episode], cameras: Sequence[Camera]
) -> tuple[int, int]:
    """Height and width, if these cameras have but one in these episodes."""
    seen: dict[tuple[int, int], str] = {}
    for camera in cameras:
        # Episodes record no size where an odd one is a doubt. Whoever overrules that gets this.
        usual = version.info["features"][camera.column]["shape"] or (0, 0)
        for episode in episodes:
            height, width, *_ = episode.image_size(camera.column) or usual
            if (height, width) not in seen:
                seen[height, width] = f"{_title(camera)} of {episode.source_episode_key}"
    if len(seen) > 1:
        sizes = name_some([f"{size} from the {place}" for size, place in seen.items()], 3)
        raise SettingError(
            f"The images' sizes differ: {sizes}. Give `size` (--size), as height and width, "
            "to scale them all."
        )
    return next(iter(seen), (0, 0))


def _title(camera: Camera) -> str:
    return f"{camera.name} {'depth' if camera.is_depth else 'camera'}"
