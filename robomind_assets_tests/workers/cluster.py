"""A two-node Ray cluster on loopback, for as long as stdin is open. A line there kills node two."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from ray.cluster_utils import Cluster

from robomind_assets.workers.quiet_ray import quiet_node

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "disabled"}
# Without this, Ray's client proxy sometimes crashes in gRPC as it forks.
LOOPBACK["GRPC_ENABLE_FORK_SUPPORT"] = "0"


@contextmanager
def running_cluster():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, env=os.environ | LOOPBACK, **pipes) as process:
        process.address, process.client_address = process.stdout.readline().split()
        yield process


def main():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        client_port = probe.getsockname()[1]
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    with quiet_node():
        cluster = Cluster()
        cluster.add_node(include_dashboard=False, ray_client_server_port=client_port, **node)
        second = cluster.add_node(**node)
        print(cluster.address, f"ray://127.0.0.1:{client_port}", flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
        cluster.shutdown()


if __name__ == "__main__":
    main()
