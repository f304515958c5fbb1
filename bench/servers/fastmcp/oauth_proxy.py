"""One tool behind FastMCP's OAuth proxy.

`GitHubProvider` has GitHub's addresses built in, so this joins its two parts as it does, at `PROVIDER_URL`.
"""

import os

import httpx2
from fastmcp import FastMCP
from fastmcp.server.auth import OAuthProxy
from fastmcp.server.auth.providers.github import GitHubTokenVerifier

PROVIDER_URL = os.environ["PROVIDER_URL"]


async def send_to_the_provider(request: httpx2.Request) -> None:
    request.url = httpx2.URL(f"{PROVIDER_URL}/api/v3{request.url.path}")


verifier = GitHubTokenVerifier(
    required_scopes=["user"],
    cache_ttl_seconds=int(os.environ.get("CACHE_SECONDS", "0")) or None,
    http_client=httpx2.AsyncClient(event_hooks={"request": [send_to_the_provider]}, timeout=30),
)
proxy = OAuthProxy(
    upstream_authorization_endpoint=f"{PROVIDER_URL}/login/oauth/authorize",
    upstream_token_endpoint=f"{PROVIDER_URL}/login/oauth/access_token",
    upstream_client_id="bench",
    upstream_client_secret="benchmark-secret-0123456789",
    token_verifier=verifier,
    base_url=os.environ["PUBLIC_URL"],
)
mcp = FastMCP("bench", auth=proxy)


@mcp.tool
async def test_simple_text() -> str:
    """Returns text."""
    return "This is a simple text response for testing."


mcp.run(
    transport="http",
    host="127.0.0.1",
    port=int(os.environ["PORT"]),
    path="/mcp",
    stateless_http=True,
    json_response=True,
    log_level="warning",
    show_banner=False,
)
