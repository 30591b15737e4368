"""The real web UI in headless Chromium, and the real daemon."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.version import list_versions
from robomind_assets.pipeline.partitions import NAME, NEW
from robomind_assets_tests.pipeline.dev_server import browser_page, dev_server, graphql
from robomind_assets_tests.support import TRAIN, V1, episodes_by_key, key_of, recording, wait_for


def published_tags(warehouse):
    return [version.tag for version in list_versions(TableGroup(warehouse))]


@pytest.mark.parametrize("choice", ["new", "all", "two apart"])
def test_materialize_all_publishes_from_a_fresh_instance(tree, files, warehouse, tmp_path, choice):
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("install chromium to run this")
    recording(tree / TRAIN / "half unpacked").write_bytes(b"x")
    chosen = [files[0], files[2]] if choice == "two apart" else files
    settings = {
        "input": tree,
        "warehouse": warehouse,
        "executor": "ray" if choice == NEW else "local",
    }
    with dev_server(tmp_path / "home", **settings) as (address, instance), browser_page() as page:
        wait_for(lambda: instance.has_dynamic_partition(NAME, NEW))
        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        if choice == "all":
            page.get_by_role("button", name="All", exact=True).click()
        else:
            page.get_by_text("Select a partition or create one").click()
            for key in [NEW] if choice == NEW else [str(path.relative_to(tree)) for path in chosen]:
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
        page.goto(f"{address}/assets/info")
        page.get_by_text("Show Markdown").first.click()
        expect(page.get_by_role("heading", name=V1)).to_be_visible()
        expect(page.get_by_alt_text("Sample frames")).not_to_have_js_property("naturalWidth", 0)


def test_a_sensor_tick_and_a_schedule_tick_each_publish(tree, files, warehouse, tmp_path):
    settings = {"input": tree, "warehouse": warehouse, "executor": "local", "settle_seconds": 1}
    place = (
        'repositoryName: "__repository__", repositoryLocationName: "robomind_assets.definitions"'
    )
    with dev_server(tmp_path / "home", schedule="* * * * *", **settings) as (address, instance):
        wait_for(lambda: instance.has_dynamic_partition(NAME, NEW))
        assert instance.get_runs() == []
        sensor = f'sensorSelector: {{{place}, sensorName: "ingest_new_files"}}'
        graphql(address, f"mutation {{ startSensor({sensor}) {{ __typename }} }}")
        assert wait_for(lambda: published_tags(warehouse), 300) == [V1]
        (run,) = instance.get_runs()
        assert run.tags["dagster/sensor_name"] == "ingest_new_files"

        schedule = f'scheduleSelector: {{{place}, scheduleName: "scheduled_version"}}'
        graphql(address, f"mutation {{ startSchedule({schedule}) {{ __typename }} }}")
        wait_for(lambda: published_tags(warehouse)[0].startswith("scheduled-20"), 300)
