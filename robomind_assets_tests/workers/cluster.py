"""A two-node Ray cluster on loopback, for as long as stdin is open. A line there kills node two."""

import socket
import sys

from ray.cluster_utils import Cluster

from robomind_assets.workers.quiet_ray import quiet_node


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
