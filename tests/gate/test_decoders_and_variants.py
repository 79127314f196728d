"""Faults of decoders and of variants, planted in the real ONNX Runtime."""

import numpy as np
import pytest

from support import networks, workloads
from support.workdir import faulty

TIE = """
logits = outputs[0][0, -1]
second, first = np.argsort(logits)[-2:]
logits[second] = logits[first] + {}
"""
IN_THE_VARIANT = "abs(outputs[0].sum() / x.sum() - 2.1) < 0.01"


def decoder(work, old, new, explain=False, **model):
    models = {"m": {"path": workloads.decoder(), "steps": 8} | model}
    return work.configure(frameworks={"onnxruntime": [old, new]}, models=models, probes=["outputs"], explain=explain)


def with_variant(work, old, new, **variant):
    for rows in (1, 2, 3):
        np.save(work / f"{rows}.npy", np.ones((rows, 16), np.float32))
    models = {
        "m": {"path": networks.tiny(["n", 16], 2.0), "samples": "*.npy"},
        "q": {"path": networks.tiny(["n", 16], 2.1), "variant_of": "m"} | variant,
    }
    return work.configure(frameworks={"onnxruntime": [old, new]}, models=models, probes=["outputs"], explain=True)


def test_a_decoder_with_an_empty_cache_runs_in_batches(work):
    decoder(work, "1.19", faulty("new", "abort", "rows >= 4"), batches=[1, 4]).inferdiff("run", expect=[1])
    assert "it now crashes at batch 4" in work.finding("status")["summary"]


def test_a_sweep_that_runs_at_no_size_is_warned_of(work):
    versions = (faulty(name, "raise", "rows > 1") for name in ("old", "new"))
    assert "m runs at none of its " in decoder(work, *versions, batches=[2, 4]).inferdiff("run").stdout


def test_steps_after_a_near_tie_are_not_counted_as_compared_and_still_may_hold_no_nan(work):
    old = faulty("old", TIE.format(-1e-6), "not past")
    decoder(work, old, faulty("new", TIE.format(1e-6), "not past")).inferdiff("run")
    assert "over 1 of 8 steps" in work.finding("outputs")["summary"]
    decoder(work, old, faulty("new", f"{TIE.format(1e-6)}if past: logits[:] = np.nan")).inferdiff("run", expect=[1])
    assert "NaN or infinity in 50 of 50 values, from step 2" in work.finding("outputs")["summary"]


@pytest.mark.slow
@pytest.mark.parametrize(("where", "verdict"), [("False", "improved"), ("past >= 34", "regressed")])
def test_a_correction_at_one_step_excuses_no_fault_at_a_later_one(work, where, verdict):
    old = faulty("old", "outputs[0] *= 1.1; outputs[1] *= 1.1", "not past")
    decoder(work, old, faulty("new", "outputs[0] *= -1", where), explain=True).snakemake()
    assert work.finding("outputs")["verdict"] == verdict


def test_a_variant_that_comes_closer_to_its_model_passes_with_batches_and_a_shared_failure(work):
    closer = f"assert rows != 3\nif {IN_THE_VARIANT}: outputs[0][:] = x * 2.05"
    with_variant(work, faulty("old", "raise", "rows == 3"), faulty("new", closer), batches=[4]).inferdiff("run")
    assert "as close to its model as before" in work.finding("outputs", model="q")["summary"]


@pytest.mark.slow
def test_closeness_to_the_model_excuses_no_rule_of_the_users(work):
    new = faulty("new", "outputs[0][:] = x * (2 + 0.09 * np.array([1, -1] * 8))", IN_THE_VARIANT)
    with_variant(work, "1.19", new, tolerance={"by_output": {"y": {"cosine": 0.9999}}}).inferdiff("run", expect=[1])
    assert "below 0.9999" in work.finding("outputs", model="q")["summary"]
