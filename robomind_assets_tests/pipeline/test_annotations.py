from robomind_assets.lake.version import open_version
from robomind_assets_tests.ingest.test_annotating import entry, write
from robomind_assets_tests.pipeline.driving import green, keys_of, logged, run, tick


def test_the_variable_gives_steps_to_a_range(instance, tree, files, warehouse, monkeypatch):
    keys = keys_of(files, tree)
    path = write(tree / "steps.json", entry(keys[1], (0, 1, "reach")))
    monkeypatch.setenv("ROBOMIND_ANNOTATIONS", str(path))
    tick(instance)

    result = run(instance, keys[0], keys[1])

    assert [episode.steps for episode in open_version(warehouse).episodes] == [
        [],
        [(0, 2, "reach")],
    ]
    assert any("'matched': 1" in line for line in logged(instance, result))
    assert green(instance, "episode") == set(keys[:2])
