"""`enable_cuda_graph`, on real CPU releases whose sessions replay as a graph does."""

import numpy as np
import onnx
import pytest

from inferdiff.diagnose.reproducer.rendering import _TEMPLATES
from support import stand_in_gpu
from support.environments import adapter, inside
from support.networks import network, node

OPTIONS = {"provider": {"enable_cuda_graph": "true"}}
FEEDS = [[[1, 2]], [[3, 4]], [[5, 6], [7, 8]], [[9, 10]]]


def _answers(path, options, feeds, script):
    import gpus_answers

    gpus_answers.fake_onnxruntime()
    gpus_answers.set_gpu()
    driven, found = adapter(path, target="cuda", options=options), []
    driven.load({})
    calls = [driven.bind({"x": np.float32(feed)}) for feed in feeds]
    for call in calls:
        try:
            found.append(driven.name_outputs(call())["y"])
        except ValueError as error:
            found.append(str(error))
    __import__("shutil").copy(path, "model.onnx")
    names = {"onnxruntime": __import__("onnxruntime")}
    exec(script, names)
    replay = names["load"]()
    return found, [replay({"x": np.float32(feed)})["y"] for feed in feeds[:2]]


@pytest.mark.parametrize("release", [pytest.param("1.16", marks=pytest.mark.slow), "1.32"])
def test_each_replay_gets_its_own_inputs(work, program, release):
    stand_in_gpu.install(work, program("gcc"))
    onnx.save(network([node("Neg", ["x"], "y")], {"x": ["n", 2]}, {}), work / "model.onnx")
    side = {"cuda": True, "threads": 1, "switches": {}, "lines": {}, "options": OPTIONS, "ignored": ""}
    template = '{% import "onnxruntime/reproducer.py.jinja" as lines %}{{ lines.load(model, side) }}'
    script = "def load():\n    " + _TEMPLATES.from_string(template).render(
        model={"seed": 0, "files": ["model.onnx"]}, side=side
    ).replace("\n", "\n    ")
    variables = {"LD_LIBRARY_PATH": work.env["LD_LIBRARY_PATH"], "PYTHONPATH": str(stand_in_gpu.STAND_IN / "real")}
    found, reproduced = inside(
        f"onnxruntime-{release}",
        _answers,
        variables,
        path=work / "model.onnx",
        options=OPTIONS,
        feeds=FEEDS,
        script=script,
    )
    expected = [np.negative(feed).tolist() for feed in FEEDS]
    if release == "1.16":
        expected[2] = "with enable_cuda_graph, this release runs only the input shapes of its first run."
    assert (found, reproduced) == (expected, expected[:2])
