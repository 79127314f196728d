import json

import pytest

from inferdiff import secrets
from support import networks
from support.workdir import planted

TOKEN = "t0ken-4f9Qz7"


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    monkeypatch.setenv(secrets.VARIABLE, "{}")


@pytest.mark.parametrize(
    "url",
    [
        f"https://{TOKEN}@example.org/a.git",
        f"https://me:{TOKEN}@example.org/simple",
        f"https://me@work:{TOKEN}@example.org:8080/simple",
        f"https://me:a/{TOKEN}@example.org/simple",
        f"https://example.org/t/{TOKEN}/channel",
        f"https://example.org/a.whl?signature={TOKEN}&expires=1",
    ],
)
def test_a_urls_credentials_are_hidden_scrubbed_and_put_back(url):
    assert TOKEN not in secrets.scrub(f"fatal: cannot read '{url}'")
    hidden = secrets.hide({"source": url})["source"]
    assert TOKEN not in hidden
    assert "example.org" in hidden
    assert (secrets.hide(hidden), secrets.reveal(hidden)) == (hidden, url)


@pytest.mark.parametrize("text", ["hf://owner/repo@main/a.onnx", "ssh://git@example.org/a", "git@example.org:a/b.git"])
def test_an_address_without_credentials_stays(text):
    assert secrets.hide(text) == secrets.scrub(text) == text


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("OMP_WAIT_POLICY", "PASSIVE", True),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE", True),
        ("ANYTHING", "4", True),
        ("PYTHONPATH", "my/code", True),
        ("ANYTHING", "hunter", False),
        ("API_KEY", "1234", False),
        ("CUDA_SERVICE", TOKEN, False),
    ],
)
def test_only_a_variable_that_is_plainly_a_setting_is_shown(name, value, shown):
    hidden = secrets.hide_variable(name, value)
    assert (hidden == value, secrets.reveal(hidden)) == (shown, value)


def test_a_changed_value_has_another_placeholder():
    assert secrets.hide_variable("SERVICE", TOKEN) != secrets.hide_variable("SERVICE", f"{TOKEN}2")


def leaks(work, done, *own):
    files = (path for path in work.path.rglob("*") if path.is_file() and path.name not in own)
    return [path for path in files if TOKEN.encode() in path.read_bytes()] + [TOKEN] * (
        TOKEN in done.stdout + done.stderr
    )


def test_a_variable_reaches_the_probe_and_no_file_or_line(work):
    blurting = planted("blurt")
    blurting["env"]["SERVICE"] = TOKEN
    work.configure(models={"m": networks.tiny()}, probes=["outputs"])
    done = work.inferdiff(
        "run", "--config", f"frameworks={json.dumps({'onnxruntime': ['1.19', blurting]})}", expect=[1]
    )
    assert "*** was refused" in work.case("blurt")["message"]
    assert leaks(work, done) == []


def test_a_git_url_that_fails_is_named_without_its_token(work):
    versions = [{"source": f"http://me:{TOKEN}@127.0.0.1:9/opencv.git"}]
    done = work.configure(frameworks={"opencv": versions}, models={"m": networks.tiny()}).inferdiff("run", expect=[2])
    assert "127.0.0.1:9/opencv.git" in done.stderr
    assert leaks(work, done, "config.yaml") == []
