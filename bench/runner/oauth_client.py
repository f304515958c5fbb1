"""Plays an OAuth client and its user's browser, against a server on loopback."""

import hashlib
import http.client
import json
import re
import secrets
from dataclasses import dataclass, field
from html import unescape
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from .deployed import PUBLIC_URL
from .issuer import encoded

# Nothing connects to it: the browser stops at the redirect.
CALLBACK = "http://localhost/callback"
RESOURCE = f"{PUBLIC_URL}/mcp"


@dataclass
class OAuthClient:
    # The server's public URL names no port, so each address without one stands for this.
    port: int
    cookies: dict[str, str] = field(default_factory=dict)
    client_id: str = ""
    token_endpoint: str = ""
    access_token: str = ""
    refresh_token: str = ""

    def send(self, url: str, body: str | None = None) -> tuple[str | None, str]:
        """The redirect, if there is one, and the page."""
        headers = {"Cookie": "; ".join(self.cookies.values())}
        if body:
            kind = "json" if body.startswith("{") else "x-www-form-urlencoded"
            headers |= {"Content-Type": f"application/{kind}", "Origin": PUBLIC_URL}
        parts = urlsplit(url)
        connection = http.client.HTTPConnection("127.0.0.1", parts.port or self.port, timeout=60)
        try:
            connection.request("POST" if body else "GET", f"{parts.path}?{parts.query}", body, headers)
            response = connection.getresponse()
            page = response.read().decode()
        finally:
            connection.close()
        if response.status >= 400:
            raise RuntimeError(f"{parts.path} answered {response.status}: {page[-600:]}")
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies[cookie.split("=")[0]] = cookie.split(";")[0]
        return response.getheader("Location"), page

    def sign_in(self) -> None:
        metadata = json.loads(self.send("/.well-known/oauth-authorization-server")[1])
        self.token_endpoint = metadata["token_endpoint"]
        client = {
            "redirect_uris": [CALLBACK],
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
        }
        self.client_id = json.loads(self.send(metadata["registration_endpoint"], json.dumps(client))[1])["client_id"]
        verifier = secrets.token_hex(32)
        request = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": CALLBACK,
            "resource": RESOURCE,
            "code_challenge": encoded(hashlib.sha256(verifier.encode()).digest()),
            "code_challenge_method": "S256",
        }
        code = self.browse(f"{metadata['authorization_endpoint']}?{urlencode(request)}")
        self.get_tokens(grant_type="authorization_code", code=code, code_verifier=verifier, redirect_uri=CALLBACK)

    def browse(self, url: str) -> str:
        """Follows redirects and presses Allow, until it has the code."""
        form = None
        for _ in range(10):
            location, page = self.send(url, form)
            if location and location.startswith(CALLBACK):
                return dict(parse_qsl(urlsplit(location).query))["code"]
            target, form = (location, None) if location else allowing(page)
            url = urljoin(url, target)
        raise RuntimeError("the sign-in did not end")

    def refresh(self) -> None:
        before = self.refresh_token
        self.get_tokens(grant_type="refresh_token", refresh_token=before)
        if self.refresh_token == before:
            raise RuntimeError("the refresh token did not rotate")

    def get_tokens(self, **grant: str) -> None:
        form = urlencode(grant | {"client_id": self.client_id, "resource": RESOURCE})
        tokens = json.loads(self.send(self.token_endpoint, form)[1])
        self.access_token, self.refresh_token = tokens["access_token"], tokens["refresh_token"]


def allowing(page: str) -> tuple[str, str]:
    """Where a consent page's form goes, and what its Allow button sends."""

    def attributes(pattern: str) -> list[dict[str, str]]:
        tags = re.findall(pattern, page)
        return [{name: unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', tag)} for tag in tags]

    controls = attributes(r"<input[^>]*>") + attributes(r"<button[^>]*>\s*Allow")
    return attributes(r"<form[^>]*>")[0]["action"], urlencode({it["name"]: it["value"] for it in controls})
