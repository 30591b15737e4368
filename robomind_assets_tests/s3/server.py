"""A real S3 server on loopback, with dummy keys."""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from robomind_assets.errors import BucketError
from robomind_assets.lake.storage.store import open_store
from robomind_assets.s3.address import is_uri
from robomind_assets.s3.bucket import Bucket
from robomind_assets.s3.retrying import retrying

ACCESS_KEY, SECRET_KEY = "DUMMYACCESSKEY", "dummy-secret-key"
BUCKET = "robots"
_SERVICES = ("master", "volume", "filer", "s3")


def settings(endpoint):
    """With these, no client reads the user's profiles or asks anyone else for keys."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def seaweed(folder, volume_megabytes=256):
    """Gives its endpoint, and points this process's environment at it."""
    weed = shutil.which("weed") or shutil.which("weed", path=Path(sys.prefix, "seaweedfs/bin"))
    assert weed, "SeaweedFS is not installed. Run `make test-s3`."
    keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(), strict=False))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": volume_megabytes,
        "volume.max": 200,
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.config": folder / "keys.json",
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=others) as server,
        patch.dict(os.environ, others | settings(endpoint), clear=True),
    ):
        try:
            _create_bucket(server, folder / "log")
            yield endpoint
        finally:
            server.kill()
            for port in ports.values():
                for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    left.unlink()


def _free_ports():
    """Below those that the system hands out, so that none is taken while the server starts."""
    for port in random.SystemRandom().sample(range(10_000, 30_000), 1000):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


def _create_bucket(server, log):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(BucketError), patch.dict(os.environ, AWS_MAX_ATTEMPTS="1"):
            retrying(lambda s3: s3.create_bucket(Bucket=BUCKET), BUCKET)
            break
        time.sleep(0.2)
    else:
        raise AssertionError(f"SeaweedFS has not started:\n{log.read_text()[-2000:]}")
    # A new server holds up a write until it is some twenty seconds old. No test should meet that.
    for _ in range(2):
        Bucket(BUCKET).put("ready", bytes(10_000))


def empty_the_bucket():
    """Unlike deleting its objects, this gives the space back at once."""
    retrying(lambda s3: s3.delete_bucket(Bucket=BUCKET), BUCKET)
    retrying(lambda s3: s3.create_bucket(Bucket=BUCKET), BUCKET)


def stock_options(warehouse):
    """What pypaimon needs to open a folder, or a prefix on the test server."""
    if not is_uri(warehouse):
        return {"warehouse": str(warehouse)}
    return {
        "warehouse": warehouse,
        "fs.s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "fs.s3.accessKeyId": ACCESS_KEY,
        "fs.s3.accessKeySecret": SECRET_KEY,
        "fs.s3.region": "us-east-1",
        "fs.s3.path.style.access": "true",
    }


def new_prefix():
    return f"s3://{BUCKET}/{uuid.uuid4().hex[:12]}"


def upload(folder, uri):
    """As `aws s3 sync` would, so without empty folders."""
    store, files = open_store(uri), [path for path in folder.rglob("*") if path.is_file()]
    list(store.each(lambda f: store.put(str(f.relative_to(folder)), f.read_bytes()), files))
    return uri


def objects(uri):
    """Path below it -> ETag."""
    store = open_store(uri)
    return {one.key.removeprefix(store.prefix): one.etag for one in store.bucket.list(store.prefix)}


def download(uri, folder):
    store, paths = open_store(uri), objects(uri)
    for path, data in zip(paths, store.each(store.get, paths), strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder
