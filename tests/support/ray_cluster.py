"""A Ray cluster of several nodes on this machine. Start it in a network that has only loopback."""

import contextlib
import os
import signal
import socket
import tempfile
from pathlib import Path
from unittest import mock

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then takes loopback for this machine's address.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "made-up-token",  # Or Ray would leave one in the home folder.
    "AWS_EC2_METADATA_DISABLED": "true",
    "GLOO_SOCKET_IFNAME": "lo",
}
SETTINGS = {
    "enable_metrics_collection": False,
    "prestart_worker_first_driver": False,
    "memory_monitor_refresh_ms": 0,
    # A lost node is noticed in seconds.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}


def descendants(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for child in task.read_text().split()
    ]
    return children + [each for child in children for each in descendants(child)]


class Cluster:
    """`variables` are set for good, in this process and so in all the nodes."""

    def __init__(self, head_cpus=0, memory=200 << 20, **variables):
        self._memory = memory
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        # Its sockets' paths must be short.
        self._folder = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
        os.environ.update(QUIET, RAY_TMPDIR=self._folder.name, **variables)
        import ray.cluster_utils

        self._cluster = ray.cluster_utils.Cluster(shutdown_at_exit=True)
        self._add(num_cpus=head_cpus, include_dashboard=False, _system_config=SETTINGS)
        ray.init(self._cluster.address, log_to_driver=False)
        os.environ["RAY_ADDRESS"] = self._cluster.address

    def _add(self, **options):
        return self._cluster.add_node(
            node_ip_address="127.0.0.1", object_store_memory=self._memory, **options
        )

    def add_node(self, cpus, resources=None, **variables):
        with mock.patch.dict(os.environ, variables):
            return self._add(num_cpus=cpus, resources=resources)

    def kill(self, node):
        """All at once, as when its power fails."""
        pids = [each.process.pid for group in node.all_processes.values() for each in group]
        for pid in pids + [each for parent in pids for each in descendants(parent)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._cluster.remove_node(node, allow_graceful=False)

    def stop(self):
        import ray

        ray.shutdown()
        for node in [*self._cluster.worker_nodes, self._cluster.head_node]:
            self.kill(node)
        self._folder.cleanup()
