"""`dagster dev` as `make ui` starts it: the real web server and daemon, on a fresh instance."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import dagster as dg
import requests
from playwright.sync_api import expect, sync_playwright

from robomind_assets_tests.support import BIN, PROJECT, wait_for


@contextmanager
def dev_server(home, **settings):
    """Yields its address and its instance."""
    home.mkdir(exist_ok=True)
    shutil.copy(PROJECT / "dagster.yaml", home)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    variables = {f"ROBOMIND_{name.upper()}": str(value) for name, value in settings.items()}
    command = [BIN / "dagster", "dev", "-w", "workspace.yaml", "-h", "127.0.0.1", "-p", str(port)]

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"{address}/server_info", timeout=60).ok

    environment = os.environ | variables | {"DAGSTER_HOME": str(home)}
    with subprocess.Popen(command, cwd=PROJECT, env=environment, start_new_session=True) as server:
        try:
            wait_for(is_up)
            with dg.DagsterInstance.from_config(str(home)) as instance:
                yield address, instance
        finally:
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def graphql(address, query):
    answer = requests.post(f"{address}/graphql", json={"query": query}, timeout=120).json()
    assert "errors" not in answer, answer
    return answer["data"]


@contextmanager
def browser_page():
    # The UI refers to fonts and the like elsewhere, and a test asks no other host for anything.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(90_000)
        yield page
        browser.close()
