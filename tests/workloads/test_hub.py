"""The real huggingface_hub, against a hub on loopback."""

import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler

import pytest

from support import networks
from support.package_server import on_loopback

COMMIT, MODEL = "c0ffee00" * 5, networks.tiny().SerializeToString()
FETCH = """
import json, sys, time
from inferdiff.errors import UserError
from inferdiff.workloads import hub

time.sleep = lambda seconds: None  # between the library's retries
for address in sys.argv[1:]:
    try:
        print(json.dumps(hub.fetch(address, "here")[1]))
    except UserError as error:
        print(json.dumps(str(error)))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(self.path.rpartition("/")[2].encode()).hexdigest())
        self.send_header("Content-Length", str(len(MODEL)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"" if "dropped" in self.path else MODEL)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def fetch(work):
    with on_loopback(Hub) as server:
        server.asked = []
        work.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(work / "hub")}
        work.env |= {"INFERDIFF_CACHE": str(work / "cache"), "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}

        def call(*addresses):
            printed = work.call([sys.executable, "-c", FETCH, *addresses], [0]).stdout
            return [json.loads(line) for line in printed.splitlines()], server.asked

        yield call


def test_every_spelling_of_an_address_is_taken(fetch):
    paths = {
        "hf://me/a@refs/pr/1/onnx/m.onnx": "/me/a/resolve/refs%2Fpr%2F1/onnx/m.onnx",
        "hf://me/b@refs%2Fpr%2F1/m.onnx": "/me/b/resolve/refs%2Fpr%2F1/m.onnx",
        "hf://models/me/c/m.onnx": "/me/c/resolve/main/m.onnx",
        "hf://datasets/me/d@v2/m.onnx": "/datasets/me/d/resolve/v2/m.onnx",
    }
    revisions, asked = fetch(*paths)
    assert revisions == [COMMIT] * 4
    assert set(paths.values()) <= set(asked)


def test_a_dropped_download_and_a_bad_address_get_a_message(fetch, work):
    (dropped, *bad), _ = fetch("hf://me/a/dropped.onnx", "hf://me/m.onnx", "hf://m.onnx")
    assert dropped.startswith("here: cannot get me/a/dropped.onnx from Hugging Face")
    assert [message.split(",")[0] for message in bad] == ["here: expected hf://owner/repo/path"] * 2
    assert not (work / "envs").exists()
