"""A package index and a conda channel on loopback, behind a made-up password, with wheels that we write."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "made-up-7f3a9c1e5b"


def write_wheel(folder, name, version, source="", requires=()):
    """The same arguments give the same bytes, so that reruns share an environment."""
    name = name.replace("-", "_")
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"__version__ = {version!r}\n{source}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {package}\n" for package in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(zipfile.ZipInfo(file), text)
    return path


def publish(root, name, version, source="", requires=()):
    """In the index under `root`, which gives only MD5 hashes."""
    folder = root / "simple" / name
    write_wheel(folder, name, version, source, requires)
    links = [
        f'<a href="{file.name}#md5={hashlib.md5(file.read_bytes()).hexdigest()}">{file.name}</a>'
        for file in sorted(folder.glob("*.whl"))
    ]
    (folder / "index.html").write_text("\n".join(links))


def publish_conda(root, name):
    """In the channel `root / "ours"`: a package that installs one file of its name."""
    record = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    files = {"info/index.json": json.dumps(record), "info/files": name, name: "installed"}
    package = root / "ours/noarch" / f"{name}-1-0.tar.bz2"
    package.parent.mkdir(parents=True)
    with tarfile.open(package, "w:bz2") as archive:
        for file, text in files.items():
            member = tarfile.TarInfo(file)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    record["sha256"] = hashlib.sha256(package.read_bytes()).hexdigest()
    (package.parent / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        login = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
        if self.headers.get("Authorization") != login and not self.path.startswith(f"/t/{TOKEN}/"):
            return self.send_error(401)
        self.path = self.path.removeprefix(f"/t/{TOKEN}")
        return super().send_head()

    def log_message(self, *arguments):
        pass


@contextmanager
def on_loopback(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving(root):
    """Yields its address with the login in it."""
    with on_loopback(partial(_Handler, directory=root)) as server:
        yield f"http://me:{TOKEN}@127.0.0.1:{server.server_port}"


def holding_the_token(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return [str(file) for file in files if TOKEN.encode() in file.read_bytes() or TOKEN in file.name]
