"""An index on loopback that stumbles, or whose certificate is its own."""

import ssl
import subprocess
from http.server import BaseHTTPRequestHandler

import certifi
import pytest

from inferdiff.envs import downloads, releases, settings
from inferdiff.errors import UserError
from support.package_server import on_loopback


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b'<a href="mine-1.0.tar.gz">mine-1.0.tar.gz</a>')

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def fresh_settings(monkeypatch):
    monkeypatch.setattr(settings, "pip_settings", settings.pip_settings.__wrapped__)
    monkeypatch.setattr(releases, "published", releases.published.__wrapped__)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_busy_index_is_asked_again_but_not_for_ever(here):
    with on_loopback(Index) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        server.statuses = [503, 502]
        assert releases.names("mine", address) == ["1.0"]
        server.statuses = [503]
        downloads.save(f"{address}/file", here / "file")
        assert b"mine" in (here / "file").read_bytes()
        server.statuses = [503] * 10
        with pytest.raises(UserError, match="HTTP 503"):
            releases.names("mine", address)


def test_a_trusted_host_is_trusted_whatever_bundle_is_set_and_no_other_is(here, monkeypatch, program):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mine -keyout key -out certificate"
    subprocess.run([program("openssl"), *request.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certifi.where())
    with on_loopback(Index, context) as server:
        server.statuses, host = [], f"127.0.0.1:{server.server_port}"
        for trusted in ("127.0.0.1", host):
            monkeypatch.setenv("PIP_TRUSTED_HOST", f"example.org {trusted}")
            assert releases.names("mine", f"https://{host}") == ["1.0"]
        for trusted in ("127.0.0", "127.0.0.1:1"):
            monkeypatch.setenv("PIP_TRUSTED_HOST", trusted)
            with pytest.raises(UserError, match="SSLError"):
                releases.names("mine", f"https://{host}")
