"""Runs a server on loopback as the Kubernetes recipe's pod would, and asks what the cluster would.

Usage: run_as_pod.py MANIFEST SECRETS PORT SERVER. SECRETS has a folder for each secret.
"""

import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import yaml

POD_IP = "10.1.2.3"
# MCP_SHUTDOWN_TIMEOUT_SECS, and then three each for the domains and the traces.
SECONDS_TO_STOP = 25 + 3 + 3

manifest, secrets, port, program = sys.argv[1:]
deployment, service = yaml.safe_load_all(Path(manifest).read_text())
template = deployment["spec"]["template"]
pod = template["spec"]
[container] = pod["containers"]
[volume], [mount], [listening] = pod["volumes"], container["volumeMounts"], container["ports"]
folder = Path(secrets, volume["secret"]["secretName"])

assert service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
assert service["spec"]["ports"][0]["targetPort"] == listening["name"]
assert listening["containerPort"] == 3000 and mount["name"] == volume["name"]
pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
assert pod["terminationGracePeriodSeconds"] > pause + SECONDS_TO_STOP

env = {
    variable["name"]: variable.get("value", POD_IP)
    .replace("$(POD_IP)", POD_IP)
    .replace(mount["mountPath"], str(folder))
    for variable in container["env"]
}
assert env["HOST"] == "0.0.0.0"
env |= {"HOST": "127.0.0.1", "PORT": port}
key = Path(env["MCP_API_KEYS_FILE"]).read_text().split(":")[1]


def status(path: str, host: str, key: str | None = None, body: str | None = None) -> int:
    headers = {"Host": host, "Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    connection = HTTPConnection("127.0.0.1", int(port), timeout=30)
    connection.request("POST" if body else "GET", path, body, headers)
    return connection.getresponse().status


def wait_until_ready(server: subprocess.Popen[bytes]) -> None:
    for _ in range(300):
        assert server.poll() is None, "the server did not start"
        try:
            status("/health", POD_IP)
            return
        except ConnectionRefusedError:
            time.sleep(0.1)


with subprocess.Popen([program, "--domains", "basics", "--env-file", "/dev/null"], env=env) as server:
    try:
        wait_until_ready(server)
        for probe in container["readinessProbe"], container["livenessProbe"]:
            assert probe["httpGet"]["port"] == listening["name"]
            assert status(probe["httpGet"]["path"], f"{POD_IP}:3000") == 200
        request = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
        for host in urlsplit(env["MCP_PUBLIC_URL"]).netloc, service["metadata"]["name"]:
            assert status("/mcp", host, key, request) == 200
            assert status("/mcp", host, None, request) == 401
        assert status("/mcp", "other.example.com", key, request) == 403
        assert status("/metrics", f"{POD_IP}:3000", key) == 200
    finally:
        server.terminate()
assert server.returncode == 0
