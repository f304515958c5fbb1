"""A signed-in call beside one with an API key, and a call and a refresh beside FastMCP's OAuth proxy."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median

from . import servers, targets
from .before import REPOSITORY
from .deployed import EXPOSED, PUBLIC_URL, SECRET, WITH_A_KEY, bearing
from .github import GitHub, running_github
from .load import wrk
from .oauth_client import OAuthClient
from .postgres import Postgres, running_postgres
from .process import Server, serving
from .proxy import delaying
from .rounds import Plan, ratio, table
from .workloads import call

CALL = call("test_simple_text", {}, "simple text response")
REFRESHES = 20


@dataclass(frozen=True)
class Subject:
    server: Server
    signs_in: bool = True
    is_ours: bool = True


@dataclass(frozen=True)
class Cost:
    """Of some calls or refreshes. The figure is calls a second, or a refresh's milliseconds."""

    figure: float
    count: int
    store_round_trips: int
    provider_requests: int


@contextmanager
def with_a_store(subject: Subject, postgres: Postgres) -> Iterator[tuple[Server, Callable[[], int]]]:
    """The server, and its round trips to Postgres so far. FastMCP has its default store, in files."""
    if not subject.is_ours:
        yield subject.server, lambda: 0
        return
    with postgres.database() as name, delaying(postgres.port, 0) as proxy:
        env = subject.server.env | {"MCP_STORE_URL": postgres.url(proxy.port, name)}
        yield replace(subject.server, env=env), lambda: proxy.round_trips


def refresh_ms(client: OAuthClient) -> tuple[float, int]:
    times = []
    for _ in range(REFRESHES):
        started = time.perf_counter()
        client.refresh()
        times.append((time.perf_counter() - started) * 1000)
    return median(times), REFRESHES


def measure(subject: Subject, postgres: Postgres, github: GitHub, seconds: int) -> tuple[Cost, Cost | None]:
    """The calls, and the refreshes of a server that signs people in."""
    with with_a_store(subject, postgres) as (server, round_trips), serving(server) as running:
        client = OAuthClient(running.port)

        def cost_of(work: Callable[[], tuple[float, int]]) -> Cost:
            store, provider = round_trips(), len(github.paths)
            return Cost(*work(), round_trips() - store, len(github.paths) - provider)

        def load(seconds: int) -> tuple[float, int]:
            sample = wrk(running, bearing(client.access_token if subject.signs_in else SECRET, CALL), seconds)
            return sample.per_second, sample.calls

        refreshes = None
        if subject.signs_in:
            client.sign_in()
            client.refresh()
            # These come first, since the load leaves calls unanswered.
            refreshes = cost_of(lambda: refresh_ms(client))
        load(1)
        github.wait_until_quiet()
        return cost_of(lambda: load(seconds)), refreshes


def subjects_of(ours: Server, github: GitHub, with_peers: bool) -> list[Subject]:
    settings = {
        "MCP_SIGN_IN": "github",
        "MCP_SIGN_IN_PROVIDER_URL": github.url,
        "MCP_SIGN_IN_CLIENT_ID": "bench",
        "MCP_SIGN_IN_CLIENT_SECRET": SECRET,
        "MCP_SIGN_IN_ALLOW": "user:1",
        "MCP_STATE_KEY": secrets.token_hex(32),
    }
    subjects = [
        Subject(replace(ours, name="Toolrack, signed in", env=EXPOSED | settings)),
        Subject(replace(ours, name="Toolrack, with an API key", env=WITH_A_KEY), signs_in=False),
    ]
    if with_peers:
        peer = servers.fastmcp(script="oauth_proxy.py")
        env = {"PUBLIC_URL": PUBLIC_URL, "PROVIDER_URL": github.url}
        cached = replace(peer, name="FastMCP, with its token cache on", env=env | {"CACHE_SECONDS": "300"})
        subjects += [Subject(replace(peer, env=env), is_ours=False), Subject(cached, is_ours=False)]
    return subjects


def requests_for(times: int, costs: list[Cost]) -> tuple[float, float]:
    """To the store and to the provider, for that many calls or refreshes."""
    scale = times / sum(cost.count for cost in costs)
    return scale * sum(cost.store_round_trips for cost in costs), scale * sum(cost.provider_requests for cost in costs)


def row(subject: Subject, costs: list[Cost], times: int, digits: int) -> list[str]:
    store, provider = requests_for(times, costs)
    figure = f"{median(cost.figure for cost in costs):,.{digits}f}"
    return [subject.server.name, figure, f"{store:,.2f}" if subject.is_ours else "", f"{provider:,.2f}"]


def compare(ours: Server, plan: Plan, with_peers: bool) -> list[list[Cost]]:
    """Prints the tables, and returns each subject's calls, round by round."""
    with running_postgres() as postgres, running_github() as github:
        subjects = subjects_of(ours, github, with_peers)
        results = plan.interleave(subjects, lambda subject: measure(subject, postgres, github, plan.seconds))
    calls = [[cost for cost, _ in own] for own in results]
    refreshes = [[cost for _, cost in own if cost] for own in results]
    header = ["Server", "Calls a second", "Round trips to the store in 1,000 calls", "Requests to the provider"]
    table("Signed-in calls", header, [row(it, own, 1000, 0) for it, own in zip(subjects, calls, strict=True)])
    header = ["Server", "Milliseconds", "Round trips to the store", "Requests to the provider"]
    table("A refresh", header, [row(it, own, 1, 1) for it, own in zip(subjects, refreshes, strict=True) if own])
    return calls


def sign_in(plan: Plan) -> None:
    """A signed-in call to an API key's, and a call and a refresh beside FastMCP's OAuth proxy."""
    signed_in, keyed, *_ = compare(servers.conformance(), plan, with_peers=True)
    targets.SIGNED_IN_TO_KEY.report(ratio((it.figure for it in signed_in), (it.figure for it in keyed)))
    store, provider = requests_for(1000, signed_in)
    # The fraction is what a server does every few seconds, such as reading revocations.
    targets.SIGNED_IN_ROUND_TRIPS.report(round(store))
    targets.SIGNED_IN_PROVIDER_REQUESTS.report(provider)


def sign_in_smoke(plan: Plan) -> None:
    """Runs Toolrack's side of `sign_in` once, on the example that `cargo test --workspace` built."""
    ours = Server("Toolrack", [str(REPOSITORY / "target/debug/examples/conformance")])
    [[signed_in], _] = compare(ours, replace(plan, rounds=1), with_peers=False)
    if signed_in.provider_requests or signed_in.store_round_trips >= signed_in.count:
        raise RuntimeError(f"signed-in calls made requests of their own: {signed_in}")
    print("Every answer was right.")
