"""Screens the same generated models as a hunt does, and as a plain script that forks for each model does.

Each side's cost is its CPU time, with that of every process that it starts. Both start with the framework imported.
The hunt's includes writing each model's files; the script finds them written.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from inferdiff import checksums
from inferdiff.engine import pinning
from inferdiff.envs import provide
from inferdiff.hunt.generator.generate import RECIPES, generate
from inferdiff.hunt.runner import Runner, Stage, Work
from inferdiff.hunt.steering import Steering
from inferdiff.probes.launch import JobContext, prepare
from inferdiff.probes.process import close_workers
from inferdiff.probes.registry import load_config
from inferdiff.records.hunt import Searched
from inferdiff.records.settings import Sources
from inferdiff.workloads import prepare as models

MODELS, ROUNDS = 60, 3
# For each framework: two shipped versions, of which the last is run; the import; and the lines that run one model.
FRAMEWORKS = {
    "onnxruntime": (
        ["1.10", "1.19"],
        "import onnxruntime",
        "options = onnxruntime.SessionOptions(); options.intra_op_num_threads = 1; "
        "outputs = onnxruntime.InferenceSession(path, options).run(None, feed)",
    ),
    "opencv": (
        ["4.7", "4.8"],
        "import cv2; cv2.setNumThreads(1)",
        "net = cv2.dnn.readNetFromONNX(path); [net.setInput(array, name) for name, array in feed.items()]; "
        "outputs = net.forward(net.getUnconnectedOutLayersNames())",
    ),
    "openvino": (
        ["2024.4", "2024.6"],
        "import openvino",
        "options = {'INFERENCE_NUM_THREADS': '1', 'INFERENCE_PRECISION_HINT': 'f32'}; "
        "outputs = openvino.Core().compile_model(path, 'CPU', options)(feed).values()",
    ),
}
PLAIN = """
import json, os, sys, zipfile, numpy
{}
started = sum(os.times()[:4])
for path in json.loads(sys.argv[1]):
    if os.fork() == 0:
        try:
            feed = dict(numpy.load(path + ".npz"))
            {}
            numpy.savez(path + ".out.npz", *outputs)
        finally:
            os._exit(0)
    os.wait()
print(sum(os.times()[:4]) - started)
"""


def test_cases():
    """The first of a hunt's models, which have one small operator each."""
    steering = Steering(list(RECIPES), RECIPES, "0", Searched(framework="", target="cpu"))
    return [test_case for number in range(0, 3 * MODELS, 3) if (test_case := generate(steering.draft(number)))]


def launch_of(framework, versions):
    sources = Sources([], {"frameworks": {framework: versions}, "hunt": {"shards": "1"}})
    plan = pinning.plan(load_config(sources), sources, cluster=False, dry_run=False)
    [search] = plan.searches.values()
    subject = search.task.subjects[versions[-1]]
    provide.install_record(plan.environments[subject.environment].record)
    models.prepare(plan.models[subject.model], subject.model)
    checksums.seal(Path(subject.model).parent)
    return prepare(JobContext(), subject)


def family_cpu_s():
    return time.process_time() + sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def hunts_way(launch, folder, examples):
    runner = Runner(launch, Stage(folder), Work())
    runner.start()
    started = family_cpu_s()
    for test_case in examples:
        runner.examine(test_case)
    spent = family_cpu_s() - started
    runner.close()
    return spent


with tempfile.TemporaryDirectory() as name:
    os.chdir(folder := Path(name))
    examples = test_cases()
    paths = [f"{number}.onnx" for number in range(len(examples))]
    for path, test_case in zip(paths, examples, strict=True):
        Path(path).write_bytes(test_case.example.model.SerializeToString())
        np.savez(f"{path}.npz", **test_case.example.feeds[0])
    for framework, (versions, *lines) in FRAMEWORKS.items():
        launch = launch_of(framework, versions)
        plain = [launch.python, "-c", PLAIN.format(*lines), json.dumps(paths)]
        ours = theirs = 0
        for _ in range(ROUNDS):
            ours += hunts_way(launch, folder, examples)
            theirs += float(subprocess.run(plain, env=launch.variables, capture_output=True).stdout.split()[-1])
        rates = [ROUNDS * len(examples) / spent for spent in (ours, theirs)]
        print(
            f"{framework} {versions[-1]}: {rates[0]:.0f} models a second against {rates[1]:.0f}, {theirs / ours:.1f}×"
        )
        close_workers()
