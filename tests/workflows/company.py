"""The company's host: a network namespace in the lab, with DNS, a web server and a CA.

Every name leads to it, so a tool that falls back on a public registry gets a quick 404.
"""

import base64
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from workflow import HERE

# cordon classes the first as public. The lab has no link to the network that really holds it.
PUBLIC, PRIVATE = "11.0.2.10", "10.9.2.10"
ENTER = ["nsenter", "--net=/run/netns/company"]
DIRECTORY = Path("/srv/scratch/company")
WWW = DIRECTORY / "www"
AUTHORITY = DIRECTORY / "ca.pem"
HEADERS = DIRECTORY / "headers.log"

NETWORK = f"""
ip netns add company
ip link add office index 12 type veth peer name eth0 index 13 netns company
ip address add 11.0.2.1/24 dev office
ip address add 10.9.2.1/24 dev office
ip link set office up
{shlex.join(ENTER)} sh -ec '
  ip address add {PUBLIC}/24 dev eth0; ip address add {PRIVATE}/24 dev eth0
  ip link set eth0 up; ip link set lo up
  echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start'
echo nameserver {PRIVATE} >/etc/resolv.conf
"""

CERTIFICATES = """
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=company -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign 2>/dev/null
$new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE \
  -addext "subjectAltName=$1" 2>/dev/null
cat ca.pem >>/etc/ssl/certs/ca-certificates.crt
"""

DNS = f"""
dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/
  --address=/#/{PUBLIC} --address=/internal/{PRIVATE}
  --srv-host=_mongodb._tcp.cluster.corp.test,shard.corp.test,27017,0,5
  --txt-record=cluster.corp.test,replicaSet=main
"""


def start(
    owner: str,
    as_owner: list[str],
    hosts: Sequence[str] = ("*.corp.test", "registry.npmjs.org"),
    server: Path = HERE / "web_server.py",
) -> None:
    WWW.mkdir(parents=True)
    HEADERS.touch()
    script = f"{NETWORK}{CERTIFICATES}chown -R {owner} ."
    names = ",".join(f"DNS:{host}" for host in hosts)
    subprocess.run(["sh", "-ec", script, "sh", names], cwd=DIRECTORY, check=True)
    wait_for(53, subprocess.Popen(ENTER + DNS.split(), stderr=subprocess.DEVNULL))
    web = ["/usr/bin/python3", "-B", str(server)]
    wait_for(443, subprocess.Popen(ENTER + as_owner + web, cwd=DIRECTORY))


def listens(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((PUBLIC, port)) == 0


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


def wait_for(port: int, server: "subprocess.Popen[bytes]") -> None:
    wait_until(lambda: server.poll() is not None or listens(port))
    if not listens(port):
        raise RuntimeError(f"the server for port {port} didn't start")


def take_headers() -> str:
    """The request headers that came since the last call, with Basic credentials decoded."""
    text = HEADERS.read_text()
    HEADERS.write_text("")
    encoded = [line.split()[-1] for line in text.splitlines() if ": Basic " in line]
    return text + "\n".join(base64.b64decode(word).decode(errors="replace") for word in encoded)
