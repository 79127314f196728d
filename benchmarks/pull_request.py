"""How long `inferdiff pr` takes on a search service with MiniLM: for a harmless bump, and for a new README."""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import setting  # noqa: F401
from huggingface_hub import hf_hub_download

from support.repository import Repository

SERVICE = """
    import numpy, onnxruntime, tokenizers

    tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
    tokenizer.no_padding()
    session = onnxruntime.InferenceSession("model.onnx")

    def embed(text):
        tokens = tokenizer.encode(text)
        feed = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        mean = session.run(None, {name: numpy.array([ids]) for name, ids in feed.items()})[0][0].mean(0)
        return mean / numpy.linalg.norm(mean)

    titles = open("titles.txt").read().splitlines()
    index = numpy.stack([embed(title) for title in titles])

    def top5(query):
        scores = index @ embed(query)
        return [{"title": titles[at], "score": scores[at]} for at in numpy.argsort(-scores)[:5]]
"""
THINGS = ["shoes", "headphones", "tent", "kettle", "bicycle"]
FILES = {
    "search.py": SERVICE,
    "titles.txt": "\n".join(map(" ".join, itertools.product(["red", "cheap", "quiet", "wireless", "dry"], THINGS))),
    "queries.txt": "\n".join(map(" ".join, itertools.product(["best", "used", "where to buy", "mend my old"], THINGS))),
    "config.yaml": "models:\n  search: {path: 'search.py:top5', samples: queries.txt}\n",
    "requirements.txt": "onnxruntime==1.23.1\ntokenizers==0.22.0\nnumpy==2.2.5\n",
    "README.md": "Finds things.",
}


def timed(repo, title):
    """Environments are warm, and no result is."""
    shutil.rmtree(repo / "results", ignore_errors=True)
    started = time.monotonic()
    code = repo.inferdiff("pr", "--base", "main", expect=[0, 1, 3]).returncode
    print(f"{title}: exit code {code} in {time.monotonic() - started:.1f} s", flush=True)
    print((repo / "reports/summary.md").read_text() * (code != 0 or title == "Cold"), end="")


with tempfile.TemporaryDirectory() as scratch:
    repo = Repository(Path(scratch)).write(FILES)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), repo / Path(name).name)
    repo.commit().write({"README.md": "Finds more things."}).commit("readme")
    for title in ("README, cold", "README", "README", "README"):
        timed(repo, title)
    repo.write({"requirements.txt": "onnxruntime==1.23.2\ntokenizers==0.22.1\nnumpy==2.2.6\n"}).commit("bump")
    timed(repo, "Cold")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            for _ in range(int(sys.argv[1]) if sys.argv[1:] else 10):
                timed(repo, "Bump, beside a busy program")
        finally:
            busy.kill()
