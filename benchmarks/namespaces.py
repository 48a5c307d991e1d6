"""Separate hosts on one Linux machine, each with its own address, host name, processes and files.

`run_isolated` starts a program as the first process of new network, mount and PID namespaces. That program makes a
`Network`, whose bridge and hosts exist only inside them. When it ends, the kernel kills every process that it started,
and frees every namespace, link, mount and firewall rule. So nothing needs cleaning up, even after SIGKILL.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import tallyvec

_TOOLS = ("ip", "tc", "nft", "mount", "unshare", "nsenter", "setpriv")
_CHILD = ("--pid", "--fork", "--kill-child", "--mount-proc")  # options of unshare: the child's processes end with it
_SUBNET = "10.201.0"
_BRIDGE = "bridge0"
_DISKS = Path("/run/hosts")
_PRIVATE = ("/work", "/tmp", "/home/user", "/dev/shm")
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/sys")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")
_CODE = (Path(tallyvec.__file__).parents[1], Path(__file__).parent)
_INHERITED = ("PATH", "LANG", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # no proxy, and none of the user's keys


def why_unavailable() -> str | None:
    """Say what this machine lacks, or return None if it can build the hosts."""
    if sys.platform != "linux" or os.geteuid():
        return "it needs root on Linux"
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)} (from iproute2, nftables and util-linux)"
    trial = (
        "ip link add name bridge0 type bridge && ip link add name near type veth peer name far && "
        "tc qdisc add dev near root tbf rate 1mbit burst 32kb latency 1s && nft add table bridge trial"
    )
    result = subprocess.run(["unshare", "--net", *_CHILD, "sh", "-c", trial], capture_output=True, text=True)
    if result.returncode:
        return f"it needs namespaces, a bridge, veth, tbf and nftables: {' '.join(result.stderr.split())}"
    return None


def run_isolated(*command: object) -> Iterator[str]:
    """Run a command with no link to the machine's network, and yield its lines of output. It ends with this process."""
    wrapped = ["setpriv", "--pdeathsig", "KILL", "unshare", "--net", *_CHILD, *map(str, command)]
    with subprocess.Popen(wrapped, env=_environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield from process.stdout
            process.wait()
        finally:
            process.kill()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


class Network:
    """A bridge, through which this process reaches the hosts that it adds."""

    def __init__(self, logs: Path) -> None:
        if os.getpid() != 1 or json.loads(_call("ip", "-json", "route")):
            raise RuntimeError("A Network changes mounts and firewall rules, so start its program with run_isolated.")
        self.hosts: list[Host] = []
        self._logs = logs
        _call("mount", "-t", "tmpfs", "tmpfs", "/run")
        _call("ip", "link", "add", "name", _BRIDGE, "up", "type", "bridge")
        _call("ip", "address", "add", f"{_SUBNET}.1/24", "dev", _BRIDGE)

    def add_host(self, name: str) -> "Host":
        self.hosts.append(Host(name, f"{_SUBNET}.{len(self.hosts) + 2}", self._logs / f"{name}.log"))
        return self.hosts[-1]

    def hosts_are_separate(self) -> bool:
        """Check that each host finds its own marker files and no other host's, and cannot write to a shared folder."""
        markers = {host: {f"{folder}/{host.name}.marker" for folder in _PRIVATE} for host in self.hosts}
        for host, own in markers.items():
            host.output("touch", *own)
        skipped = [part for folder in ("/proc", *_shared_folders()) for part in ("-path", folder, "-prune", "-o")]
        return all(
            set(host.output("find", "/", *skipped, "-name", "*.marker", "-print").splitlines()) == own
            and not host.output("find", *_shared_folders(), "-maxdepth", 0, "-writable")
            for host, own in markers.items()
        )


class Host:
    """A host on the bridge. Its files are its own, except that it can read the system's programs and Python's."""

    def __init__(self, name: str, address: str, log: Path) -> None:
        self.name = name  # also of its network namespace, and of its port on the bridge
        self.address = address
        self.log = log
        self._root = _DISKS / name
        self._processes: list[subprocess.Popen[str]] = []
        self._connect()
        self._make_disk()

    def path(self, path: str) -> Path:
        """Return where this process finds a file of the host."""
        return self._root / path.lstrip("/")

    def write(self, path: str, text: str) -> None:
        self.path(path).write_text(text)

    def start(self, *command: object, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        """Start a command in /work. The options are those of Popen; by default its output goes to the host's log."""
        enter = ["nsenter", f"--net=/run/netns/{self.name}", "unshare", "--uts", "--ipc", *_CHILD]
        enter += [f"--root={self._root}", "--wd=/work"]
        enter += ["sh", "-c", 'echo "$0" > /proc/sys/kernel/hostname && exec "$@"', self.name]
        environment = {**_environment(), "HOME": "/home/user", **(env or {})}
        with self.log.open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | options
            self._processes.append(
                subprocess.Popen([*enter, *map(str, command)], env=environment, text=True, **options)
            )
        return self._processes[-1]

    def output(self, *command: object) -> str:
        process = self.start(*command, stdout=subprocess.PIPE)
        text, _ = process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return text

    def send_signal(self, number: signal.Signals) -> list[psutil.Process]:
        """Signal every process of the host, and return them."""
        running = [psutil.Process(process.pid) for process in self._processes if process.poll() is None]
        members = [member for process in running for member in process.children(recursive=True)]
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        return members

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        while self._processes:
            process = self._processes.pop()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()  # in case it had not yet forked

    def disconnect(self) -> None:
        """Make the bridge drop the host's packets in both directions. Neither end is told."""
        rules = f"""
            table bridge {self.name} {{
                counter dropped {{}}
                chain cut {{
                    type filter hook forward priority 0
                    iifname "{self.name}" counter name dropped drop
                    oifname "{self.name}" counter name dropped drop
                }}
            }}
        """
        subprocess.run(["nft", "--file", "-"], input=rules, text=True, check=True)

    def reconnect(self) -> int:
        """Undo `disconnect`, and return the number of packets that were dropped."""
        listing = json.loads(_call("nft", "--json", "list", "counter", "bridge", self.name, "dropped"))
        _call("nft", "delete", "table", "bridge", self.name)
        return listing["nftables"][-1]["counter"]["packets"]

    def limit_rate(self, megabits: int) -> None:
        """Limit the host's link to so many megabits a second in each direction."""
        for tc, device in self._link_ends():
            _call(
                *tc,
                "qdisc",
                "add",
                *device,
                "root",
                "tbf",
                "rate",
                f"{megabits}mbit",
                "burst",
                "128kb",
                "latency",
                "200ms",
            )

    def lift_limit(self) -> list[dict[str, Any]]:
        """Undo `limit_rate`, and return tc's statistics for the traffic to the host and from it."""
        statistics = []
        for tc, device in self._link_ends():
            statistics += json.loads(_call(*tc, "-json", "-statistics", "qdisc", "show", *device))
            _call(*tc, "qdisc", "delete", *device, "root")
        return statistics

    def _link_ends(self) -> list[tuple[list[str], list[str]]]:
        return [(["tc"], ["dev", self.name]), (["tc", "-netns", self.name], ["dev", "eth0"])]

    def _connect(self) -> None:
        _call("ip", "netns", "add", self.name)
        _call("ip", "link", "add", "name", self.name, "type", "veth", "peer", "name", "eth0", "netns", self.name)
        _call("ip", "link", "set", "dev", self.name, "master", _BRIDGE, "up")
        _call("ip", "-netns", self.name, "address", "add", f"{self.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _call("ip", "-netns", self.name, "link", "set", "dev", device, "up")

    def _make_disk(self) -> None:
        for folder in (*_PRIVATE, "/proc", "/etc"):
            self.path(folder).mkdir(parents=True)
        for folder in _shared_folders():
            self.path(folder).mkdir(parents=True, exist_ok=True)
            _call("mount", "--bind", "--read-only", folder, self.path(folder))
        for device in _DEVICES:
            self.path(device).touch()
            _call("mount", "--bind", device, self.path(device))
        self.write("/etc/passwd", "root:x:0:0::/home/user:/bin/sh\n")
        self.write("/etc/hosts", f"127.0.0.1 localhost\n{self.address} {self.name}\n")
        self.write("/etc/nsswitch.conf", "hosts: files\n")  # there is no name server to ask


def _shared_folders() -> list[str]:
    return sorted(filter(os.path.isdir, {*_SYSTEM, sys.prefix, sys.base_prefix, *map(str, _CODE)}))


def _environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | {"PYTHONPATH": os.pathsep.join(map(str, _CODE)), "AWS_EC2_METADATA_DISABLED": "true"}


def _call(*command: object) -> str:
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
