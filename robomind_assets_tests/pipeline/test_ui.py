"""The real web UI in headless Chromium, and the real daemon."""

import os
import shutil
from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import list_versions
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets_tests.pipeline.dev_server import browser_page, dev_server, graphql
from robomind_assets_tests.pipeline.driving import green, keys_of, partitions, waiting_runs
from robomind_assets_tests.support import (
    PROJECT,
    TRAIN,
    V1,
    episodes_by_key,
    ingest,
    key_of,
    recording,
    wait_for,
)
from robomind_assets_tests.workers.cluster import LOOPBACK, running_cluster


def published_tags(warehouse):
    return [version.tag for version in list_versions(TableGroup(warehouse))]


def start(address, kind, name):
    place = (
        'repositoryName: "__repository__", repositoryLocationName: "robomind_assets.definitions"'
    )
    selector = f'{kind.lower()}Selector: {{{place}, {kind.lower()}Name: "{name}"}}'
    graphql(address, f"mutation {{ start{kind}({selector}) {{ __typename }} }}")


@pytest.mark.parametrize("choice", ["new", "all", "two apart"])
def test_materialize_all_publishes_from_a_fresh_instance(
    tree, files, warehouse, tmp_path, monkeypatch, choice
):
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("install chromium to run this")
    recording(tree / TRAIN / "half unpacked").write_bytes(b"x")
    chosen = [files[0], files[2]] if choice == "two apart" else files
    settings = {
        "input": tree,
        "warehouse": warehouse,
        "executor": "ray" if choice == NEW else "local",
    }
    with ExitStack() as stack:
        if choice == NEW:
            nodes = stack.enter_context(running_cluster())
            for name, value in (LOOPBACK | {"RAY_ADDRESS": nodes.address}).items():
                monkeypatch.setenv(name, value)
        address, instance = stack.enter_context(dev_server(tmp_path / "home", **settings))
        page = stack.enter_context(browser_page())
        wait_for(lambda: instance.has_dynamic_partition(NAME, NEW))
        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        if choice == "all":
            page.get_by_role("button", name="All", exact=True).click()
        else:
            page.get_by_text("Select a partition or create one").click()
            for key in [NEW] if choice == NEW else keys_of(chosen, tree):
                page.get_by_placeholder("Filter partitions").fill(key)
                expect(page.get_by_text("Select all (1)")).to_be_visible()
                page.get_by_role("dialog").last.get_by_text(key[-25:]).first.click()
            page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name="Launch").last.click()
        wait_for(lambda: instance.get_runs() or instance.get_backfills())
        page.goto("about:blank")  # The page's polling would take a core from the run.

        wait_for(lambda: published_tags(warehouse), 400)
        wait_for(lambda: all(run.is_finished for run in instance.get_runs()))
        assert all(run.is_success for run in instance.get_runs())
        assert list(episodes_by_key(warehouse, V1)) == [key_of(path) for path in chosen]
        if choice == NEW:
            assert "ray::" in " ".join(p.name() for p in psutil.Process(nodes.pid).children(True))
        if choice != "two apart":
            wait_for(lambda: green(instance, "frame") == {NEW, *keys_of(files, tree)})
            assert f"REJECTED {TRAIN}/half unpacked" in partitions(instance)
            wait_for(lambda: all(b.status.value != "REQUESTED" for b in instance.get_backfills()))
            assert all(b.status.value == "COMPLETED_SUCCESS" for b in instance.get_backfills())
            page.goto(f"{address}/assets/frame?view=checks&checkDetail=no_rejected_files")
            expect(page.get_by_text("Failed", exact=True).first).to_be_visible()
            expect(page.get_by_text("Not evaluated")).to_have_count(0)
        page.goto(f"{address}/assets/info")
        page.get_by_text("Show Markdown").first.click()
        expect(page.get_by_role("heading", name=V1)).to_be_visible()
        expect(page.get_by_alt_text("Sample frames")).not_to_have_js_property("naturalWidth", 0)


def test_a_sensor_tick_and_a_schedule_tick_each_publish(tree, files, warehouse, tmp_path):
    settings = {"input": tree, "warehouse": warehouse, "executor": "local", "settle_seconds": 1}
    with dev_server(tmp_path / "home", schedule="* * * * *", **settings) as (address, instance):
        wait_for(lambda: instance.has_dynamic_partition(NAME, NEW))
        assert instance.get_runs() == []
        start(address, "Sensor", "ingest_new_files")
        assert wait_for(lambda: published_tags(warehouse), 300) == [V1]
        (run,) = instance.get_runs()
        assert run.tags["dagster/sensor_name"] == "ingest_new_files"

        start(address, "Schedule", "scheduled_version")
        wait_for(lambda: published_tags(warehouse)[0].startswith("scheduled-20"), 300)


def test_the_daemon_gets_past_killed_runs_to_a_version(tree, files, warehouse, tmp_path):
    """Two dead runs fill the queue's places, and one of them has left episodes without frames."""
    (home := tmp_path / "home").mkdir()
    shutil.copy(PROJECT / "dagster.yaml", home)
    ingest(tree, warehouse, ["episode"])
    variables = {"DAGSTER_HOME": home, "ROBOMIND_INPUT": tree, "ROBOMIND_WAREHOUSE": warehouse}
    with waiting_runs(warehouse, os.environ | variables):
        pass
    settings = {"input": tree, "warehouse": warehouse, "executor": "local", "settle_seconds": 1}
    with dev_server(home, **settings) as (address, instance):
        start(address, "Sensor", "ingest_new_files")
        assert wait_for(lambda: published_tags(warehouse), 300) == [V1]
        assert sum(run.is_failure for run in instance.get_runs()) == 2
