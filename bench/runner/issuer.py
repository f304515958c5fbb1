"""An OAuth provider on loopback, with one RSA key."""

import json
import subprocess
import tempfile
import time
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread


class Files(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def encoded(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def openssl(*arguments: str, given: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=given, capture_output=True, check=True).stdout


@contextmanager
def issuing(audience: str) -> Iterator[tuple[str, str]]:
    """The issuer's address, and a token of its own for this audience."""
    with tempfile.TemporaryDirectory() as folder:
        key, site = str(Path(folder, "key.pem")), Path(folder, "site")
        openssl("genrsa", "-out", key, "2048")
        modulus = bytes.fromhex(openssl("rsa", "-in", key, "-noout", "-modulus").decode().split("=")[1])
        with HTTPServer(("127.0.0.1", 0), partial(Files, directory=str(site))) as server:
            url = f"http://127.0.0.1:{server.server_port}"
            (site / ".well-known").mkdir(parents=True)
            metadata = {"issuer": url, "jwks_uri": f"{url}/keys"}
            (site / ".well-known/openid-configuration").write_text(json.dumps(metadata))
            keys = [{"kty": "RSA", "kid": "bench", "n": encoded(modulus), "e": "AQAB"}]
            (site / "keys").write_text(json.dumps({"keys": keys}))

            now = int(time.time())
            claims = {"iss": url, "aud": audience, "sub": "bench", "client_id": "wrk", "iat": now, "exp": now + 7200}
            signed = ".".join(encoded(json.dumps(part).encode()) for part in [{"alg": "RS256", "kid": "bench"}, claims])
            signature = openssl("dgst", "-sha256", "-sign", key, given=signed.encode())
            Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield url, f"{signed}.{encoded(signature)}"
            finally:
                server.shutdown()
