"""The action's own steps under `act`, against a mock of GitHub's API on the loopback address."""

import json
import os
from http.server import BaseHTTPRequestHandler

import pytest

from inferdiff import locations
from inferdiff.cli import github
from support import networks
from support.package_server import TOKEN, holding_the_token, on_loopback
from support.repository import Repository
from support.workdir import BIN, ROOT

WORKFLOW = """
    on: [pull_request, pull_request_target]
    jobs:
      check:
        runs-on: ubuntu-latest
        steps:
          - run: |
              git clone --quiet --depth=1 --branch=merge "$ORIGIN" .
              git config "http.$GITHUB_SERVER_URL/.extraheader" "AUTHORIZATION: ${{ github.token }}"
          - uses: owner/inferdiff@main
          - if: always()
            run: cp -r .git/config "$RUNNER_TEMP/inferdiff/report" "$KEPT"
"""
STAND_IN = "name: stand-in\nruns: {using: composite, steps: [{run: 'true', shell: bash}]}\n"
INPUTS = "inputs: {name: {}, path: {}, pattern: {}, overwrite: {}}"
STEP = "runs:\n  using: composite\n  steps:\n    - shell: bash\n      run: "
ARTIFACTS = {
    "upload": 'cp -r "${{ inputs.path }}" "$KEPT/${{ inputs.name }}"',
    "download": 'mkdir -p "${{ inputs.path }}" && cp -r "$KEPT"/${{ inputs.pattern }} "${{ inputs.path }}"',
}
MATRIX = """
    on: pull_request
    jobs:
      measure:
        runs-on: ubuntu-latest
        strategy: {fail-fast: false, matrix: {machine: [one, two]}}
        steps:
          - run: git clone --quiet --depth=1 --branch=merge "$ORIGIN" .
          - {uses: owner/inferdiff@main, with: {machine: "${{ matrix.machine }}"}}
      merge:
        needs: measure
        if: always()
        runs-on: ubuntu-latest
        steps: [{uses: owner/inferdiff@main, with: {merge: one two}}]
"""
SPY = "import os, onnxruntime\nprint(sorted(name for name in os.environ if 'TOKEN' in name))\n"


class GitHub(BaseHTTPRequestHandler):
    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        """One comment on each page."""
        page, comments = int(self.path.rpartition("page=")[2]), self.server.comments
        more = {"Link": '<next>; rel="next"'} if page < len(comments) else {}
        self.answer(200, comments[page - 1 : page], **more)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_read_only or self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(403, {})
        if self.command == "PATCH":
            self.server.comments[int(self.path.rpartition("/")[2])] |= body
        else:
            assert self.path.endswith("/issues/7/comments")
            self.server.comments.append(body | {"id": len(self.server.comments), "user": {"type": "Bot"}})
        return self.answer(200, {})

    do_PATCH = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with on_loopback(GitHub) as server:
        server.comments, server.is_read_only, server.address = [], False, f"http://127.0.0.1:{server.server_port}"
        yield server


def test_one_comment_is_kept_up_to_date_and_a_read_only_token_is_no_failure(api, here, monkeypatch, capsys):
    variables = {"GITHUB_API_URL": api.address, "GITHUB_SERVER_URL": api.address, "GITHUB_REPOSITORY": "a/b"}
    for name, value in (
        variables | {"GITHUB_RUN_ID": "1", "PULL_REQUEST": "7", "COMMENT_KEY": "", "TOKEN": TOKEN}
    ).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.argv", ["", "summary.md"])

    def write(summary):
        (here / "summary.md").write_text(summary)
        github.main()
        return [comment["body"].splitlines()[1] for comment in api.comments]

    assert write("first") == ["first"]
    api.comments[0]["user"] = {"type": "User"}
    assert (write("second"), write("third")) == (["first", "second"], ["first", "third"])
    api.is_read_only = True
    assert (write("fourth"), capsys.readouterr().out[:10]) == (["first", "third"], "::notice::")


def act(tmp_path, api, scale, event="pull_request", workflow=WORKFLOW):
    """On GitHub's trial merge of a branch that changes the model. Returns the job's exit code and its log."""
    files = {"config.yaml": "probes: [outputs]\nmodels: {m: m.onnx, spy: spy.py}", "spy.py": SPY}
    repo = Repository(tmp_path / "origin").write(files | {"m.onnx": networks.tiny(), "workflow.yml": workflow})
    base = repo.lock("requirements.txt").commit().git("rev-parse", "HEAD").strip()
    repo.write({"m.onnx": networks.tiny(scale=scale), "spy.py": "import onnxruntime\nprint([])"}).commit("change")
    repo.git("switch", "--quiet", "--create", "merge", "main")
    repo.git("merge", "--quiet", "--no-ff", "--no-edit", "change")
    repo.git("remote", "add", "origin", f"{api.address}/a/b")
    for name in ("stand_in/action.yml", "stand_in/restore/action.yml", "stand_in/save/action.yml"):
        Repository(tmp_path / "origin").write({f"../{name}": STAND_IN})
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": {"number": 7, "base": {"sha": base}}}))
    (tmp_path / "kept").mkdir()
    source = tmp_path / "action"
    repo.call(["git", "-C", ROOT, "checkout-index", "--all", f"--prefix={source}/"], [0])
    actions = {"owner/inferdiff@main": source, "actions/cache@v4": tmp_path / "stand_in"}
    for name, text in ARTIFACTS.items():
        actions[f"actions/{name}-artifact@v4"] = tmp_path / name
        repo.write({f"../{name}/action.yml": f"name: {name}\n{INPUTS}\n{STEP}{text}\n"})
    variables = {
        "GITHUB_API_URL": api.address,
        "ORIGIN": repo.path.as_uri(),
        "KEPT": tmp_path / "kept",
        "INFERDIFF_CACHE": locations.cache(),
    }
    command = [BIN / "act", event, "--workflows=workflow.yml", "--eventpath", tmp_path / "event.json"]
    command += ["--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-", "--no-cache-server"]
    command += ["--action-offline-mode", f"--action-cache-path={tmp_path}/act", f"--secret=GITHUB_TOKEN={TOKEN}"]
    command += [f"--local-repository={name}={folder}" for name, folder in actions.items()]
    repo.env |= {"ACT_DISABLE_VERSION_CHECK": "1", "XDG_CONFIG_HOME": str(tmp_path)}
    done = repo.call([*command, *(f"--env={name}={value}" for name, value in variables.items())], [0, 1])
    return done.returncode, done.stdout + done.stderr


def test_a_regression_fails_the_job_and_gets_a_comment_and_no_token_reaches_a_probe(tmp_path, api):
    code, log = act(tmp_path, api, scale=3)
    assert (code, len(api.comments)) == (1, 1), log[-5000:]
    assert "❌ This branch makes m worse in outputs\n" in api.comments[0]["body"]
    assert "report.html" in os.listdir(tmp_path / "kept/report")
    assert holding_the_token(tmp_path / "kept") == []


@pytest.mark.slow
def test_a_read_only_token_does_not_fail_a_sound_branch(tmp_path, api):
    api.is_read_only = True
    code, log = act(tmp_path, api, scale=2)
    assert (code, api.comments, "may not write a comment" in log) == (0, [], True), log[-5000:]


@pytest.mark.slow
def test_a_matrix_gets_one_comment_from_its_merge(tmp_path, api):
    code, log = act(tmp_path, api, scale=3, workflow=MATRIX)
    assert (code, len(api.comments)) == (1, 1), log[-5000:]
    assert "there is a regression on one and two" in api.comments[0]["body"]


def test_pull_request_target_is_refused(tmp_path, api):
    code, log = act(tmp_path, api, scale=2, event="pull_request_target")
    assert (code, "it is only for `on: pull_request`" in log, "Install inferdiff" in log) == (1, True, False), log[
        -5000:
    ]
