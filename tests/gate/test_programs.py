"""Functions and scripts, from the user's files to the verdict."""

import numpy as np
import pytest

from support import networks
from support.package_server import TOKEN, holding_the_token
from support.workdir import MIB

SEARCH = """
    import random, sys
    from dataclasses import dataclass
    import numpy, onnxruntime
    from .settings import BROKEN

    own, old = numpy.random.default_rng(), numpy.random.RandomState(3)

    @dataclass
    class Hit:
        title: str
        score: float

    def top(query):
        print("searching", query, end="")
        print("searching", query, file=sys.stderr)
        return {"hits": [Hit(query, 0.25 if BROKEN and "tent" in query else 0.5), Hit("other", 0.1)]}

    async def later(record):
        return record["query"] + "!" * BROKEN

    def stream():
        yield 1
        yield 2 + BROKEN

    def raises(query):
        if BROKEN and query == "kettle":
            raise KeyError(query)

    def asks():
        return input("Go on? ")

    def opaque():
        return {"lock": object()}

    def tells():
        import os
        return {"key": os.environ["API_TOKEN"] + "!" * BROKEN, "meta": {"calls": [{"build": BROKEN}]}}

    def draws():
        return [random.random(), numpy.random.rand(), numpy.random.default_rng().random(), own.random(), old.rand()]

    def draws_more():
        return numpy.array(draws()) * (1 + 0.01 * BROKEN)
"""
SCRIPT = """
    import os, subprocess, sys, time
    import onnxruntime

    broken = os.environ["BROKEN"] == "1"
    print("started as", os.getpid(), "at", time.time())
    print("runtime", onnxruntime.__version__)
"""
CACHES = """
    import os, pathlib
    import onnxruntime

    os.remove("kept.txt")
    pathlib.Path("kept.txt").write_text("Replaced.")
    if not os.path.isdir("index"):
        os.mkdir("index")
        pathlib.Path("index/scores").write_text(os.environ["BROKEN"])
    print(pathlib.Path("index/scores").read_text())
"""
FILES = {
    "app/__init__.py": "",
    "app/settings.py": "import os\nBROKEN = os.environ['BROKEN'] == '1'\n",
    "app/search.py": SEARCH,
    "queries.txt": "red tent\nkettle\nblue tent\nshoes\n",
    "queries.csv": "id;query\n1;tent\n",
    "lacks.py": "import onnxruntime\nimport no_such_package\n\ndef f(): ...\n",
    "aloof.py": "def f(): ...\n",
    "varies.py": SCRIPT,
    "prints.py": SCRIPT + "    print('top class:', 3 + broken)\n",
    "exits.py": SCRIPT + "    assert not broken, 'the score fell'\n",
    "blurts.py": SCRIPT + "    print(os.environ['API_TOKEN'], broken)\n",
    "caches.py": CACHES,
    "kept.txt": "The program replaces this file, which was here first.",
    "grows.py": SCRIPT + "    subprocess.run([sys.executable, '-c', f'b\"x\" * {broken * 200 << 20}'])\n",
}
VERSIONS = [
    {"name": name, "version": "1.19", "env": {"BROKEN": str(at), "API_TOKEN": TOKEN}}
    for at, name in enumerate(["old", "new"])
]


@pytest.fixture(scope="module")
def run(shared_work):
    samples = {"top": "queries.txt", "raises": "queries.txt", "later": "queries.csv"}
    models = {
        name: {"path": f"app/search.py:{name}"} | ({"samples": samples[name]} if name in samples else {})
        for name in ("top", "later", "stream", "raises", "asks", "opaque", "draws", "draws_more", "tells")
    }
    models |= {name: f"{name}.py:f" for name in ("lacks", "aloof")}
    models |= {name: f"{name}.py" for name in ("varies", "prints", "exits", "blurts", "caches")}
    models["tells"]["tolerance"] = {"by_output": {"meta": {"ignore": True}}}
    models["grows"] = {"path": "grows.py", "probes": ["memory"]}
    work = shared_work.write(FILES).configure(frameworks={"onnxruntime": VERSIONS}, models=models, probes=["outputs"])
    work.inferdiff("run", expect=[1])
    return work


def test_a_changed_result_is_named_by_its_path_and_counts_its_samples(run):
    found = run.finding("outputs", model="top")
    assert (found["verdict"], found["samples"]) == ("regressed", ["queries.txt:1", "queries.txt:3"])
    assert {one["name"] for one in found["outputs"] if one["differs"]} == {"hits[0].score"}
    assert all(part in found["summary"] for part in ("2 of 4 samples", "Before: 0.5; after: 0.25"))


@pytest.mark.parametrize("model", ["later", "stream"])
def test_a_coroutine_and_a_generator_are_run_to_their_end(run, model):
    assert run.finding("outputs", model=model)["verdict"] == "regressed"


def test_random_generators_are_seeded_so_that_chance_excuses_nothing(run):
    assert run.finding("outputs", model="draws_more")["verdict"] == "regressed"
    assert run.case("new", model="draws")["observations"] == []
    assert run.finding("outputs", model="draws")["verdict"] == "same"


def test_an_exception_on_one_sample_is_a_status_with_the_users_traceback(run):
    found = run.finding("status", model="raises")
    assert (found["verdict"], found["worst_sample"]) == ("regressed", "queries.txt:2")
    assert "app/search.py:28: KeyError: 'kettle'" in found["summary"]
    page = (run / "reports/report.html").read_text()
    assert "raise KeyError(query)" in page
    assert "worker/program.py" not in page


@pytest.mark.parametrize(
    ("model", "status", "said"),
    [
        ("asks", "failed", "EOFError"),
        ("opaque", "failed", "`lock` is of the type object. Return arrays"),
        ("lacks", "failed", "Name the package that has no_such_package with `--with`"),
        ("aloof", "unavailable", "does not import onnxruntime"),
    ],
)
def test_a_program_that_cannot_be_measured_says_why_and_passes_nothing(run, model, status, said):
    case = run.case("new", model=model)
    assert (case["status"], said in case["message"]) == (status, True), case["message"]
    assert {check["answer"] for check in run.report["checks"] if check["model"] == model} == {"inconclusive"}


def test_a_scripts_lines_are_compared_unless_they_vary(run):
    steady, changed = run.finding("outputs", model="varies"), run.finding("outputs", model="prints")
    assert (steady["verdict"], "the same 2 lines" in steady["summary"]) == ("same", True)
    assert "`top class: 4` in place of `top class: 3`" in changed["summary"]


def test_a_secret_in_a_result_is_stored_nowhere(run):
    assert [run.finding("outputs", model=name)["verdict"] for name in ("tells", "blurts")] == ["regressed"] * 2
    assert holding_the_token(run.path) == [str(run / "config.yaml")]
    assert not any(TOKEN[:10].encode("utf-32-le") in file.read_bytes() for file in (run / "results/tensors").iterdir())


def test_a_rule_covers_the_parts_below_its_name(run):
    assert {one["name"] for one in run.finding("outputs", model="tells")["outputs"] if one["differs"]} == {"key"}


def test_each_version_makes_its_own_cache_and_no_file_of_the_users_is_removed(run):
    assert run.finding("outputs", model="caches")["verdict"] == "regressed"
    assert ((run / "index").exists(), (run / "kept.txt").exists()) == (False, True)


def test_a_program_that_no_probe_would_run_is_refused(work):
    said = work.write({"c.py": ""}).inferdiff("compare", "c.py", "onnxruntime==1.19", "--probes", "leak", expect=[2])
    assert "none of the chosen `probes` applies to a script" in said.stderr


def test_the_timing_of_a_function_that_remembers_its_answers_proves_nothing(work):
    program = """
        import functools, numpy, onnxruntime

        session = onnxruntime.InferenceSession("m.onnx")
        embed = functools.cache(lambda: session.run(None, {"x": numpy.ones((1, 16), "f")}))
    """
    work.write({"app.py": program, "m.onnx": networks.tiny()}).configure(
        frameworks={"onnxruntime": VERSIONS}, models={"f": "app.py:embed"}, probes=["latency"], timing={"budget_s": 2}
    ).inferdiff("run", expect=[3])
    assert "only its cache was timed" in work.finding("latency")["summary"]


@pytest.mark.slow
def test_titles_that_swap_at_a_near_tie_are_rounding(work):
    program = """
        import os, numpy, onnxruntime

        session = onnxruntime.InferenceSession("m.onnx")

        def best(line):
            scores = session.run(None, {"x": numpy.ones((1, 16), "f")})[0][0]
            scores[int(line)] *= 1 + 4e-7 * int(os.environ["BROKEN"]) * (1 if line == "1" else 1e7)
            return [{"title": "ABCD"[at]} for at in numpy.argsort(-scores, kind="stable")[:2]]
    """
    columns = np.tile(np.float32([1, 1, 0.5, 0.4]), (16, 1))
    model = networks.network([networks.node("MatMul", ["x", "w"], "y")], {"x": [1, 16]}, {"w": columns})
    models = {name: {"path": "app.py:best", "samples": f"{name}.txt"} for name in ("tie", "wrong")}
    work.write({"app.py": program, "m.onnx": model, "tie.txt": "1", "wrong.txt": "3"})
    work.configure(frameworks={"onnxruntime": VERSIONS}, models=models, probes=["outputs"]).inferdiff("run", expect=[1])
    assert [work.finding("outputs", model=name)["verdict"] for name in models] == ["same", "regressed"]


def test_a_scripts_exit_status_counts(run):
    found = run.finding("status", model="exits")
    assert (found["verdict"], "exits.py:8: AssertionError: the score fell" in found["summary"]) == ("regressed", True)


def test_a_scripts_children_count_in_its_memory(run):
    assert run.finding("peak_memory", model="grows")["verdict"] == "regressed"
    assert (
        run.case("new", model="grows")["peak_memory_bytes"]
        > 200 * MIB
        > run.case("old", model="grows")["peak_memory_bytes"]
    )


@pytest.mark.slow
def test_a_program_that_never_ends_is_stopped_and_named(work):
    files = {"server.py": "import onnxruntime, time\ntime.sleep(1e6)\n\ndef f(): ...\n"}
    work.write(files).configure(
        frameworks={"onnxruntime": ["1.19"]},
        models={"script": "server.py", "function": "server.py:f"},
        probes=["outputs"],
        limits={"timeout_s": 2},
    ).inferdiff("run", expect=[3])
    assert work.case("1.19", model="script")["message"].startswith("a run of the script took more than 2 s")
    assert work.case("1.19", model="function")["message"].startswith("importing its file took more than 2 s")


POOLS = """
    import numpy
    import onnxruntime

    session = onnxruntime.InferenceSession("pool.onnx")

    def mean(line):
        image = numpy.random.RandomState(int(line)).rand(1, 4, 12, 12).astype("f")
        return {"mean": session.run(None, {"x": image})[0].mean()}

    def misreads(line):
        return onnxruntime.__version__
"""


@pytest.mark.slow
def test_a_fault_is_followed_into_the_model_or_left_with_the_calls_around_it(work):
    work.write({"pools.py": POOLS, "seeds.txt": "1\n2\n", "pool.onnx": networks.padded_pool()})
    work.write({"around/pools.py": POOLS.replace("pool.onnx", "tiny.onnx"), "tiny.onnx": networks.tiny()})
    paths = {"inside": "pools.py:mean", "around": "around/pools.py:misreads"}
    work.configure(
        frameworks={"onnxruntime": ["1.18", "1.19"]},
        models={name: {"path": path, "samples": "seeds.txt"} for name, path in paths.items()},
        probes=["outputs"],
        explain=True,
    ).inferdiff("run", expect=[1])
    inside, around = (work.finding("outputs", model=name) for name in paths)
    assert (inside["blamed_model"], around["blamed_model"]) == ("pool.onnx", None)
    assert "AveragePool" in [layer["operator"] for layer in inside["layers"]]
    assert "Pad_Fusion" in inside["workarounds"][0]["code"]
    assert "the fault lies in the calls around it" in around["summary"]
    work.inferdiff("reproduce", inside["id"])
    assert (work / "reproducers" / inside["id"] / "model.onnx").exists()
    assert "itself is the reproducer" in work.inferdiff("reproduce", around["id"], expect=[2]).stderr
