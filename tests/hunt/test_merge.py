from types import SimpleNamespace

import pytest

from inferdiff.files import write_record
from inferdiff.hunt import merge, symptoms
from inferdiff.hunt.runner import Seen
from inferdiff.records.hunt import Lead, Searched, Tally


def lead(operators, aspect="outputs", symptom="values", threads=1, **more):
    names = operators.split()
    more = {"baseline": "1", "candidate": "2", "folder": f"results/search/a/{len(operators):012}"} | more
    return Lead(
        aspect=aspect, symptom=symptom, operators=names, threads=threads, nodes=len(names), size_bytes=9, **more
    )


@pytest.fixture
def merged(tmp_path):
    def merge_shards(*shards):
        paths = [tmp_path / f"{index}.json" for index in range(len(shards))]
        for path, leads in zip(paths, shards, strict=True):
            tallies = {"1": {"Pad": Tally(ran=2)}}
            write_record(path, Searched(framework="any", target="cpu", leads=leads, tried=5, timed=2, tallies=tallies))
        return merge.suspects(SimpleNamespace(result=path) for path in paths)

    return merge_shards


def test_a_larger_model_with_the_same_symptom_joins_the_smaller_ones_cause(merged):
    found = merged([lead("Pad Relu")], [lead("Pad", sightings=3)])
    assert [(suspect.lead.operators, suspect.lead.sightings) for suspect in found.suspects] == [(["Pad"], 4)]
    assert (found.timed, found.coverage[0].tried, found.coverage[0].tallies["1"]["Pad"].ran) == (4, 10, 4)


@pytest.mark.parametrize(
    "other", [lead("Conv"), lead("Pad", symptom="shape"), lead("Pad", threads=2), lead("Pad", candidate="3")]
)
def test_another_operator_symptom_thread_count_or_version_is_another_cause(merged, other):
    assert len({suspect.name for suspect in merged([lead("Pad")], [other]).suspects}) == 2


def test_errors_from_one_line_of_source_are_one_cause_under_its_commonest_operator(merged):
    error = {"aspect": "status", "symptom": "failed: reduce.cpp:40", "located": True}
    [suspect] = merged([lead("ReduceL1", **error)], [lead("ReduceSum", commonness=4, **error)]).suspects
    assert (suspect.lead.operators, suspect.lead.also) == (["ReduceSum"], [["ReduceL1"]])


def test_of_many_slowdowns_the_largest_are_confirmed_and_the_rest_are_counted(merged):
    slow = [lead(f"Op{number}", "latency", "", ratio=2 + number) for number in range(20)]
    found = merged([*slow, *(lead(f"Op{number}") for number in range(20))])
    ratios = [suspect.lead.ratio for suspect in found.suspects if suspect.lead.ratio]
    assert min(ratios) == 22 - len(ratios)
    assert (len(found.suspects) - len(ratios), found.left_out) == (20, 20 - len(ratios))
    assert found.left_out > 0


def symptom(message, *operators):
    return symptoms.of_failure(Seen("failed", message), operators)


def test_a_symptom_leaves_out_names_sizes_and_paths_but_not_the_line_of_source():
    first = symptom("/tmp/a1/model.onnx: Node Conv_t3 [Conv]: /src/conv.cpp:120: shape [1, 3, 8] != 4", "Conv")
    assert first == symptom("/tmp/b/model.onnx: Node Gemm_t12 [Gemm]: /src/conv.cpp:120: shape [2, 7] != -1", "Gemm")
    assert first != symptom("/tmp/a1/model.onnx: Node Conv_t3 [Conv]: /src/conv.cpp:77: shape [1, 3, 8] != 4", "Conv")
    assert symptoms.names_its_cause(first)


def test_an_error_that_names_no_line_keeps_its_operator():
    assert symptom("No kernel for Conv(11)", "Conv") != symptom("No kernel for Gemm(11)", "Gemm")
