"""Options: what the config accepts, and what real releases do with them."""

import os

import numpy as np
import onnx
import pytest

from inferdiff.errors import UserError
from inferdiff.frameworks.registry import FRAMEWORKS
from support import networks
from support.environments import adapter, infer, inside

RUNTIME = FRAMEWORKS["onnxruntime"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for build in (networks.tiny, networks.padded_pool, networks.normalised_product):
        onnx.save(build(), folder / build.__name__)
    return folder


def test_options_become_text_and_absolute_paths(here):
    (here / "mine.so").touch()
    given = {
        "session": {"inter_op_num_threads": 4, "enable_mem_reuse": False},
        "disabled_optimizers": "A, B",
        "custom_ops": "mine.so",
        "provider": None,
    }
    checked = RUNTIME.check_options(given, "options")
    assert checked == {
        "session": {"inter_op_num_threads": "4", "enable_mem_reuse": "false"},
        "disabled_optimizers": ["A", "B"],
        "custom_ops": [str(here / "mine.so")],
    }
    assert RUNTIME.check_options(checked, "options") == checked
    assert RUNTIME.option_files(checked) == [str(here / "mine.so")]
    assert (RUNTIME.busy_threads(1, checked), RUNTIME.busy_threads(8, checked)) == (4, 8)


@pytest.mark.parametrize(
    ("framework", "options", "message"),
    [
        ("onnxruntime", {"sesion": {}}, "options.sesion: unknown group of options. Did you mean `session`?"),
        ("onnxruntime", {"session": "ORT_PARALLEL"}, "options.session: expected a map, such as {execution_mode:"),
        ("onnxruntime", {"config": {"session": {"x": "0"}}}, "options.config.session: expected one value"),
        ("onnxruntime", {"session": {"intra_op_num_threads": "all"}}, "expected a number of threads"),
        ("openvino", {"properties": {"INFERENCE_NUM_THREADS": "0"}}, "expected a number of threads from 1 up"),
        ("onnxruntime", {"session": {"enable_profiling": "true"}}, "the `layers` probe profiles"),
        ("openvino", {"extensions": ["absent.so"]}, "options.extensions: absent.so: no such file"),
        ("opencv", {"engine": "clasic"}, "Did you mean `classic`?"),
    ],
)
def test_a_mistaken_option_is_named_with_its_fix(framework, options, message):
    with pytest.raises(UserError) as error:
        FRAMEWORKS[framework].check_options(options, "options")
    assert message in str(error.value)


def _outcome(path, **setup):
    driven = adapter(path, **setup)
    try:
        infer(driven, x=np.ones((1, 16), "f"))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return driven.in_effect()["ignored_options"]


def test_onnx_runtime_takes_options_in_its_own_types(models):
    def applied(path, options):
        driven = adapter(path, options=options)
        infer(driven, x=np.ones((1, 16), "f"))
        found = driven.session.get_session_options()
        values = [str(found.execution_mode), found.inter_op_num_threads, found.enable_cpu_mem_arena]
        return values, found.get_session_config_entry("session.intra_op.allow_spinning"), driven.in_effect()

    options = {
        "session": {"execution_mode": "ORT_PARALLEL", "inter_op_num_threads": "3", "enable_cpu_mem_arena": "false"},
        "config": {"session.intra_op.allow_spinning": "true"},
        "disabled_optimizers": ["Pad_Fusion", "ConvActivationFusion", "TransposeOptimizer_CPUExecutionProvider"],
    }
    values, spinning, in_effect = inside("onnxruntime-1.32", applied, path=models / "tiny", options=options)
    assert (values, spinning, in_effect["ignored_options"]) == (["ExecutionMode.ORT_PARALLEL", 3, False], "1", [])


def test_the_parallel_mode_with_one_thread_is_said_to_be_sequential(models):
    said = inside(
        "onnxruntime-1.19", _outcome, path=models / "tiny", options={"session": {"execution_mode": "PARALLEL"}}
    )
    assert said == ["The option session.execution_mode was not applied: it needs inter_op_num_threads of 2 or more."]


def test_each_option_that_onnx_runtime_would_ignore_in_silence_is_named(models):
    options = {
        "session": {"use_per_session_threads": "true", "inter_op_num_threads": "2", "enable_mem_reuse": "true"},
        "config": {"session.allow_spinning": "0", "session.disable_prepacking": "1"},
        "provider": {"use_tf32": "0"},
        "disabled_optimizers": ["PadFusion", "Pad_Fusion"],  # its class, and its name
    }
    said = inside("onnxruntime-1.19", _outcome, path=models / "tiny", options=options)
    assert sorted(sentence.removeprefix("The option ").partition(" was not")[0] for sentence in said) == [
        "config.session.allow_spinning",
        "disabled_optimizers: PadFusion",
        "provider.use_tf32",
        "session.inter_op_num_threads",
        "session.use_per_session_threads",
    ]


@pytest.mark.parametrize(
    ("release", "options", "expected"),
    [
        ("onnxruntime-1.10", {"session": {"execution_mode": "FAST"}}, "takes one of ORT_SEQUENTIAL, ORT_PARALLEL"),
        ("openvino-2024.6", {"properties": {"NUM_STREAMS": "many"}}, "refuses the property NUM_STREAMS: many"),
    ],
)
def test_a_value_that_a_release_refuses_is_not_the_models_fault(models, release, options, expected):
    said = inside(release, _outcome, path=models / "tiny", options=options)
    assert said.startswith("UnavailableError")
    assert expected in said


@pytest.mark.parametrize(("release", "group"), [("onnxruntime-1.19", "custom_ops"), ("openvino-2024.6", "extensions")])
def test_a_library_of_the_users_reaches_the_framework(models, release, group):
    library = models / "not_a_library.so"
    library.write_text("text")
    assert library.name in inside(release, _outcome, path=models / "tiny", options={group: [library]})


def test_openvino_takes_properties_and_names_those_that_it_lacks(models):
    def applied(path, properties):
        driven = adapter(path, threads=2, options={"properties": properties})
        infer(driven, x=np.ones((1, 16), "f"))
        return str(driven.compiled.get_property("NUM_STREAMS")), driven.in_effect()["ignored_options"]

    streams = min(len(os.sched_getaffinity(0)), 2)
    properties = {"NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": "false", "NUM_STREAM": "2"}
    assert inside("openvino-2024.6", applied, path=models / "tiny", properties=properties) == [
        str(streams),
        ["The option properties.NUM_STREAM was not applied: 2024.6.0 does not know this property."],
    ]


def test_opencv_4_has_only_the_classic_engine(models):
    def tried(**setup):
        return inside("opencv-4.8", _outcome, path=models / "tiny", **setup)

    assert tried(options={"engine": "classic"}) == []
    assert "has only the classic engine" in tried(options={"engine": "new"})[0]
    assert tried(switches={"engine": "classic"}).startswith("UnavailableError")


@pytest.mark.slow
def test_opencv_5_0_switches_engines_and_5_1_says_that_it_cannot(models):
    def is_classic(path):
        nets = [
            adapter(path),
            adapter(path, switches={"engine": "classic"}),
            adapter(path, options={"engine": "classic"}),
        ]
        return [infer(net, x=np.ones((1, 16), "f")) and net.net.dump().startswith("digraph") for net in nets]

    assert inside("opencv-5.0", is_classic, path=models / "tiny") == [False, True, True]
    said = inside("opencv-5.1", _outcome, path=models / "tiny", options={"engine": "classic"})
    assert "has only the new engine" in said[0]


@pytest.mark.parametrize(
    ("model", "name"), [("padded_pool", "Pad_Fusion"), ("normalised_product", "MatMul_BatchNormalization_Fusion")]
)
def test_the_passes_that_change_a_model_or_break_its_load_are_listed(models, model, name):
    def listed(path, name):
        return adapter(path).passes({}), adapter(path, switches={"disabled_optimizers": name}).passes({})

    usual, without = inside("onnxruntime-1.19", listed, path=models / model, name=name)
    assert (name in usual, name in without) == (True, False)
    assert len(usual) <= 4
