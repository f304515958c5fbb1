"""How much of a model's context the deployed server's tools take."""

import json

from . import servers, targets
from .process import serving
from .rounds import Plan, table
from .workloads import Workload

LIST = Workload("tools/list", {}, '"create_lens"')
# The arguments of each server. The last one is held to the target.
SERVERS = {
    "The basics and the workbench": ["--domains", "basics,lens,battle,workflow"],
    "With the screener too": ["--demo"],
}


def characters(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


def tool_list(_: Plan) -> None:
    """The characters in `tools/list` of `toolrack-server`."""
    rows, total = [], 0
    for name, arguments in SERVERS.items():
        with serving(servers.product(name, *arguments)) as running:
            tools = json.loads(running.post(LIST)[1])["result"]["tools"]
        total = characters(tools)
        outputs = sum(characters(tool["outputSchema"]) for tool in tools if "outputSchema" in tool)
        rows.append([name, str(len(tools)), f"{total:,}", f"{outputs:,}"])
    table("tools/list of toolrack-server", ["Server", "Tools", "Characters", "In output schemas"], rows)
    targets.TOOL_LIST.report(total)
