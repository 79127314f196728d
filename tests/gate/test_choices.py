"""Which should I use? And `threads` as a list."""

import pytest

from inferdiff.errors import UserError
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from support import networks
from support.workdir import slowed


def loaded(**overrides):
    return load_config(Sources([], overrides)).config


@pytest.mark.parametrize("typed", [[1, 4], ["1", "4", "4"], "1,4", "1, 4"])
def test_each_count_of_threads_is_a_variant_of_the_first(typed):
    models = loaded(threads=typed, models={"a": "a.onnx", "b": {"path": "b.onnx", "variant_of": "a"}}).models
    assert {name: (entry.threads, entry.variant_of) for name, entry in models.items()} == {
        "a": (1, None),
        "a (4 threads)": (4, "a"),
        "b": (1, "a"),
        "b (4 threads)": (4, "a"),
    }


@pytest.mark.parametrize(("typed", "said"), [([], "threads: is empty"), ([1, 0], r"threads\[1\]: must be at least 1")])
def test_a_bad_list_of_threads_is_named(typed, said):
    with pytest.raises(UserError, match=said):
        loaded(threads=typed)


def test_the_fastest_with_the_right_outputs_is_recommended(work):
    models = {"m": networks.tiny(), "wrong": {"path": networks.tiny(scale=7), "variant_of": "m"}}
    frameworks = {"onnxruntime": [slowed("slow", share=20)], "opencv": ["4.8"]}
    work.configure(frameworks=frameworks, models=models, probes=["outputs", "latency"], timing={"budget_s": 3})
    printed = work.inferdiff("run").stdout
    best, second, *wrong = work.report["choices"]
    assert [(one["variant"], one["framework"], one["recommended"]) for one in (best, second)] == [
        ("m", "opencv", True),
        ("m", "onnxruntime", False),
    ]
    assert [(one["variant"], "differs" in one["obstacle"]) for one in wrong] == [("wrong", True)] * 2
    assert printed.startswith("- Use m on OpenCV 4.8. It takes")
    assert "<h1>Which should I use?</h1>" in (work / "reports/report.html").read_text()


def test_where_two_frameworks_disagree_nothing_is_recommended_until_a_version_is_known_to_be_wrong(work):
    frameworks = {"onnxruntime": ["1.19"], "openvino": ["2024.6"]}
    work.configure(frameworks=frameworks, models={"m": networks.padded_pool()}, probes=["outputs", "memory"])
    assert work.inferdiff("run").stdout.startswith("- Nothing can be recommended for m.")
    assert all("nothing says which is right" in one["obstacle"] for one in work.report["choices"])
    work.update(frameworks=frameworks | {"onnxruntime": ["1.18", "1.19"]}).inferdiff("run", expect=[1])
    assert {(one["version"], one["obstacle"]) for one in work.report["choices"]} == {("1.18", None), ("2024.6", None)}


def test_thread_counts_are_compared_with_each_other_and_share_their_faults_and_acceptances(work):
    work.configure(frameworks={"opencv": ["4.8"]}, models={"m": networks.mean_of_rows()}, threads=[2, 1])
    assert "outputs are identical" not in work.update(probes=["outputs", "memory"]).inferdiff("run").stdout
    assert [(one["threads"], one["recommended"]) for one in work.report["choices"]] == [(1, True), (2, False)]
    work.update(frameworks={"opencv": ["4.7", "4.8"]}, probes=["outputs"])
    assert work.inferdiff("run", expect=[1]).stdout.count("(finding ") == 1
    work.update(accept=[{"model": "m", "aspect": "outputs", "reason": "known"}]).inferdiff("check")
