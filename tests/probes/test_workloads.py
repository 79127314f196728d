"""Samples, shapes, steps and rounding, end to end, with faults planted in a real ONNX Runtime."""

import numpy as np
import PIL.Image
import pytest

from support import networks, workloads
from support.workloads import faulty


@pytest.fixture(scope="module")
def run(shared_work):
    work, random = shared_work, np.random.default_rng(0)
    for folder in ("sentences", "photos"):
        (work / folder).mkdir()
    for length in range(3, 23):
        tokens = random.integers(0, 100, (1, length))
        np.savez(work / f"sentences/s{length}.npz", input_ids=tokens, attention_mask=np.ones_like(tokens))
    for index, side in enumerate((50, 64, 90)):
        PIL.Image.fromarray(random.integers(0, 256, (side, 70, 3), np.uint8)).save(work / f"photos/{index}.jpg")
    return work.configure(
        frameworks={"onnxruntime": ["1.19", faulty("scores=0.95,length=13,past=40,last_digit")]},
        probes=["outputs"],
        models={
            "sentences": {"path": workloads.embedder(), "samples": "sentences"},
            "lenient": {"path": "sentences.onnx", "samples": "sentences", "tolerance": {"outputs": {"rtol": 0.3}}},
            "photos": {"path": workloads.boxes_and_scores(), "samples": "photos"},
            "transposed": workloads.boxes_and_scores(transposed=True),
            "decoder": {"path": workloads.decoder(), "steps": 32},
            "strings": workloads.colours(),
            "sequence": workloads.joined(),
            "made_up": workloads.needs_a_rate(),
            "given": {"path": "made_up.onnx", "inputs": {"rate": {"value": 16}}},
            "quantised": workloads.quantised(),
            "strict": {"path": "quantised.onnx", "tolerance": {"by_output": {"*": {"cosine": 0.9999999}}}},
        },
    ).snakemake()


def test_a_fault_on_one_sentence_is_found_and_its_file_is_named(run):
    finding = run.finding("outputs", model="sentences")
    assert (finding["verdict"], finding["worst_sample"]) == ("regressed", "sentences/s13.npz")
    assert "1 of 20 samples differs" in finding["summary"]


def test_a_models_own_tolerance_applies_to_it_alone(run):
    assert run.finding("outputs", model="lenient")["verdict"] == "same"


@pytest.mark.parametrize(("model", "axis"), [("photos", 1), ("transposed", 2)])
def test_scores_that_are_5_percent_off_are_found_beside_coordinates(run, model, axis):
    finding = run.finding("outputs", model=model)
    assert (finding["verdict"], finding["outputs"][0]["part"]) == ("regressed", f"indices 4 to 83 of axis {axis}")


def test_a_decoders_finding_names_the_step_at_which_the_versions_part(run):
    finding = run.finding("outputs", model="decoder")  # the prompt has 32 tokens, so step 10 has a past of 40
    assert (finding["verdict"], finding["step"]) == ("regressed", 10)


@pytest.mark.parametrize("model", ["strings", "sequence", "given"])
def test_strings_sequences_and_a_given_number_are_fed(run, model):
    assert run.finding("outputs", model=model)["verdict"] == "same"
    assert run.case("1.19", model=model)["observations"] == []


def test_a_model_that_fails_on_made_up_inputs_says_how_to_give_real_ones(run):
    [observation] = run.case("1.19", model="made_up")["observations"]
    assert "made up the values of rate" in observation["summary"]
    assert "--input rate=NUMBER" in observation["summary"]


def test_drift_within_the_baselines_own_rounding_is_shown_and_passes(run):
    finding = run.finding("outputs", model="quantised")
    assert (finding["verdict"], "only by rounding" in finding["summary"]) == ("same", True)
    assert finding["outputs"][0]["max_relative_error"] > 0.01


def test_rounding_does_not_excuse_a_rule_of_the_users(run):
    assert run.finding("outputs", model="strict")["verdict"] == "regressed"


@pytest.fixture(scope="module")
def repeated(tmp_path_factory, run):
    shapes = {"x": {"shape": [1, 8], "max_shape": [40, 50]}}
    versions = ["1.19", *(faulty(f"{fault}=16384", fault) for fault in ("new_values", "new_shapes", "cache"))]
    return (
        type(run)(tmp_path_factory.mktemp("leaks"))
        .configure(
            frameworks={"onnxruntime": versions},
            probes=["leak"],
            leak={"budget_s": 3},
            models={"fixed": networks.tiny(), "varying": {"path": networks.tiny(["n", "m"]), "inputs": shapes}},
        )
        .snakemake()
    )


@pytest.mark.parametrize(("model", "fault"), [("fixed", "new_values"), ("varying", "new_shapes")])
def test_a_leak_that_needs_changing_values_or_shapes_is_found(repeated, model, fault):
    assert repeated.case(fault, model=model)["leak"]["bytes_per_inference"] == pytest.approx(16384, rel=0.25)
    assert repeated.finding("leak", model=model, baseline="1.19", candidate=fault)["verdict"] == "regressed"


def test_growth_on_new_shapes_alone_is_no_leak_but_is_compared(repeated):
    before, after = (repeated.case(version, model="varying")["leak"] for version in ("1.19", "cache"))
    assert after["verdict"] in ("none", "retained")
    assert after["bytes_per_new_shape"] - before["bytes_per_new_shape"] == pytest.approx(16384, rel=0.2)
    finding = repeated.finding("leak", model="varying", baseline="1.19", candidate="cache")
    assert (finding["verdict"], "per new shape" in finding["summary"]) == ("regressed", True)


@pytest.mark.slow
def test_a_real_fault_at_a_second_shape_is_found_with_and_without_a_max_shape(work):
    shape = {"shape": [1, 16, 32, 32]}
    models = {
        "alone": {"path": workloads.any_size(), "inputs": {"x": shape}},
        "ranged": {"path": "alone.onnx", "inputs": {"x": shape | {"max_shape": [1, 16, 256, 256]}}},
    }
    work.configure(frameworks={"opencv": ["4.5.5", "4.7"]}, models=models, probes=["outputs", "memory"]).snakemake()
    assert [work.finding("outputs", model=model)["verdict"] for model in models] == ["regressed"] * 2
    alone, ranged = (work.case("4.7", model=model)["peak_memory_bytes"] for model in models)
    assert ranged - alone > 4 * 16 * 256 * 256


@pytest.mark.slow
def test_a_crash_at_a_second_shape_and_a_gain_in_a_quantised_model_are_regressions(work):
    models = {"open": {"path": workloads.any_size(), "inputs": {"x": [1, 16, 8, 8]}}, "gain": workloads.quantised()}
    versions = ["1.19", faulty("crash_at_odd,last_digit,gain=1.05")]
    work.configure(frameworks={"onnxruntime": versions}, models=models, probes=["outputs"]).snakemake()
    assert work.finding("outputs", model="gain")["verdict"] == "regressed"
    crash = work.finding("status", model="open")
    assert (crash["verdict"], "crashes" in crash["summary"], "shape" in crash["summary"]) == ("regressed", True, True)


@pytest.mark.slow
def test_a_variant_that_comes_closer_to_its_model_passes(work):
    """The variant is 5% too small, and the candidate makes it 4% larger."""
    models = {"exact": networks.tiny(scale=2.0)}
    small = networks.network([networks.node("Mul", ["t0", "k"], "y")], {"t0": [1, 16]}, {"k": np.float32(1.9)})
    models["small"] = {"path": small, "variant_of": "exact"}
    versions = ["1.19", faulty("gain=1.04", "closer"), faulty("gain=0.9", "further")]
    work.configure(frameworks={"onnxruntime": versions}, models=models, probes=["outputs"], explain=True).snakemake()
    verdicts = [
        work.finding("outputs", model="small", baseline="1.19", candidate=name) for name in ("closer", "further")
    ]
    assert [finding["verdict"] for finding in verdicts] == ["same", "regressed"]
