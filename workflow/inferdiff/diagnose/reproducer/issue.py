"""Writes a reproducer's bug report, in the fields of its project's own issue form, and both environments."""

import platform
import shlex
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from msgspec import Struct
from onnx import helper, numpy_helper

from inferdiff import escaping, words
from inferdiff.diagnose.reduce import subgraphs
from inferdiff.diagnose.reduce.example import load_feeds
from inferdiff.diagnose.reproducer import script
from inferdiff.diagnose.reproducer.rendering import render
from inferdiff.diagnose.reproducer.versions import Pair, Side
from inferdiff.envs import platforms
from inferdiff.files import write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.layers import measure as layers
from inferdiff.probes.layers.record import Layers
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.probes.registry import TITLES
from inferdiff.records.explanation import Subgraph
from inferdiff.records.finding import Finding

_MOST_LINES = 12
_LONGEST_OPERAND = 8
_QUANTISED = ("Quant", "quantize", "QLinear", "Integer", "NBits", "QGemm", "QAttention")
_FORMATS = {"onnx": "ONNX", "ort": "ORT", "ir": "OpenVINO IR", "tflite": "TFLite", "tensorflow": "TensorFlow"}
CHANGES = {
    "import": "cannot be imported",
    "outputs": "gives other outputs",
    "leak": "leaks",
    "max_batch": "fails on a batch of {batch}",
    "peak_memory": "needs more memory",
    "gpu_memory": "needs more GPU memory",
    "latency": "is slower",
    "latency_p99": "has slower outliers",
    "cpu_time": "takes more CPU time",
    "first_inference": "has a slower first inference",
    "load_time": "loads more slowly",
}


class Newest(Struct):
    shows: bool | None
    sentence: str


class Reproducer(Struct, kw_only=True):
    """A script that was written and tried."""

    pair: Pair
    check: script.Check
    subgraph: Subgraph
    tried: script.Tried
    shrunk: bool
    random_weights: bool
    remarks: list[str] = []  # in Markdown


def _commit(side: Side) -> str | None:
    with suppress(ProbeError), ProbeProcess(side.launch, fork=True) as probe:
        probe.ready()
        return str(probe.call("commit") or "") or None
    return None


def _write_environment(folder: Path, role: str, side: Side) -> bool:
    """Returns whether others can install it."""
    request, lock = side.record.request, side.record.lock
    if lock is None or request.kind not in ("release", "file"):
        write_text(folder / f"{role}.txt", "# A build that no public package index has.\nnumpy\n")
        return False
    wheels = [f"{wheel.name}=={wheel.version}" for wheel in lock.wheels]
    wanted = [one for one in lock.conda if one.name == "python" or request.cuda or request.kind == "file"]
    conda = [f"{package.name}={package.version}" for package in wanted]
    lines = ["channels: [conda-forge]", "dependencies:", *(f"  - {package}" for package in (*conda, "pip"))]
    lines += ["  - pip:", *(f"      - {wheel}" for wheel in wheels)] if wheels else []
    write_text(folder / f"{role}.yaml", "\n".join(lines) + "\n")
    write_text(folder / f"{role}.txt", "".join(f"{wheel}\n" for wheel in wheels))
    return True


def _side(folder: Path, role: str, side: Side, printed: str) -> dict[str, object]:
    packages = side.record.lock.packages if side.record.lock else {}
    libraries = {"CUDA": packages.get("cudatoolkit") or packages.get("cuda-version"), "cuDNN": packages.get("cudnn")}
    commit = _commit(side)
    variables, withheld = script.settings_of(side)
    return {
        "role": role,
        "name": side.name,
        "identity": f"{side.name} (commit {commit})" if commit and commit != side.name else side.name,
        "released": side.release is not None,
        "installable": _write_environment(folder, role, side),
        "python": packages.get("python"),
        "cuda": ", ".join(f"{name} {version}" for name, version in libraries.items() if version),
        "variables": "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items()),
        "withheld": withheld,
        "printed": printed,
    }


def _node_line(node: onnx.NodeProto) -> str:
    attributes = []
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        short = isinstance(value, int | float | str) or 0 < len(attribute.ints) <= _LONGEST_OPERAND
        attributes.append(f"{attribute.name}={value if short else '...'}")
    return f"{', '.join(node.output)} = {node.op_type}({', '.join([*node.input, *attributes])})"


def _weight_line(tensor: onnx.TensorProto) -> str:
    line = f"constant {tensor.name}: {helper.tensor_dtype_to_np_dtype(tensor.data_type)} {list(tensor.dims)}"
    is_operand = tensor.data_type == onnx.TensorProto.INT64 and np.prod(tensor.dims) <= _LONGEST_OPERAND
    return f"{line} = {numpy_helper.to_array(tensor).tolist()}" if is_operand and not tensor.external_data else line


def _model(reproducer: Reproducer, folder: Path) -> dict[str, object]:
    whole, feeds = reproducer.pair[0].launch.model, load_feeds(reproducer.subgraph)
    title = _FORMATS.get(whole.format, whole.format.capitalize())
    lines = [
        f"input {name}: {'string' if array.dtype.kind == 'U' else array.dtype} "
        + ", then ".join(list(dict.fromkeys(str(list(feed[name].shape)) for feed in feeds))[:4])
        for name, array in list(feeds[0].items())[:_MOST_LINES]
    ]
    sentences, operators, quantised = [f"The model is in the format {title}."], [], "Unknown"
    if whole.format == "onnx":
        model = onnx.load(folder / "model.onnx", format="protobuf", load_external_data=False)
        operators = [node.op_type for node in model.graph.node]
        quantised = "Yes" if any(word in operator for operator in operators for word in _QUANTISED) else "No"
        opsets = ", ".join(f"{opset.domain} {opset.version}".strip() for opset in model.opset_import)
        sentences = [
            f"The model has {words.count(len(operators), 'node')}, opset {escaping.text(opsets)} and IR version "
            f"{model.ir_version}, and is {'' if quantised == 'Yes' else 'not '}quantised."
        ]
        for value in model.graph.input[:_MOST_LINES]:
            declared = [size.dim_value or size.dim_param or "?" for size in value.type.tensor_type.shape.dim]
            if not all(isinstance(size, int) for size in declared):
                lines.append(f"input {value.name} is declared as [{', '.join(map(str, declared))}]")
        if len(operators) <= _MOST_LINES:
            lines += [*map(_weight_line, model.graph.initializer), *map(_node_line, model.graph.node)]
    if reproducer.shrunk:
        sentences.append("It was cut down from a larger one, for as long as the fault showed.")
    if len(feeds) > 1:
        sentences.append(f"One loaded model is fed {len(feeds)} sets of inputs in turn.")
    if reproducer.random_weights:
        sentences.append("Its weights and inputs are random.")
    return {
        "format": title,
        "file": min(path.name for path in folder.glob("model.*")) if whole.format != "ir" else "model.xml",
        "operators": list(dict.fromkeys(operators)) if len(operators) <= _MOST_LINES else [],
        "quantised": quantised,
        "sentence": " ".join(sentences),
        "listing": "\n".join(lines),
    }


def _profiles(reproducer: Reproducer, folder: Path) -> list[list[str]]:
    """The slowest layers of each version, as the rows of a table."""
    rows = []
    for side in reproducer.pair:
        launch = side.launch
        measured = launch.record(Layers)
        with suppress(ProbeError):
            layers.measure(subgraphs.on(launch, reproducer.subgraph), measured)
        slowest = sorted(measured.layers, key=lambda layer: -median(layer.samples_s))[:_MOST_LINES]
        rows += [[side.name, one.name, one.operator, words.duration(median(one.samples_s))] for one in slowest]
    return rows


def _system(kernel: str) -> str:
    with suppress(OSError):
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {kernel}"
    return kernel


def write(folder: Path, finding: Finding, reproducer: Reproducer, newest: Newest) -> None:
    check, (baseline, candidate) = reproducer.check, reproducer.pair
    title, host = FRAMEWORKS[finding.framework].title, candidate.launch.origin.host
    model = None if check.kind == "import" else _model(reproducer, folder)
    operators = model and model["operators"]
    subject = " + ".join(operators) if isinstance(operators, list) and 0 < len(operators) <= 4 else "A model"
    subject = subject if model else title
    change = CHANGES.get(check.kind, "").format(batch=check.batch) or words.STATUSES[check.status]
    threads = check.threads or candidate.launch.subject.threads
    lock = candidate.record.lock
    sides = {
        role: _side(folder, role, side, printed)
        for role, side, printed in zip(script.ROLES, reproducer.pair, reproducer.tried.printed, strict=True)
    }
    report = render(
        f"{finding.framework}/reproducer.md.jinja",
        **sides,
        finding=finding,
        title=title,
        aspect=TITLES[finding.aspect],
        headline=escaping.text(f"{subject} {change} in {candidate.name}, a regression from {baseline.name}"),
        sentence=escaping.text(f"{subject} {change} in {title} {candidate.name}, compared with {baseline.name}."),
        consecutive=bool(lock and baseline.release and lock.previous_release == baseline.release),
        about_performance=check.kind in (*script.TIMED, "peak_memory", "gpu_memory"),
        needs_linux=check.kind == "leak" and not check.leak.startswith("bytes"),
        shows=reproducer.tried.shows,
        random_weights=reproducer.random_weights,
        remarks=reproducer.remarks,
        newest=newest,
        model=model,
        profiles=_profiles(reproducer, folder) if check.kind in ("latency", "latency_p99", "cpu_time") else [],
        threads=words.count(threads, "thread"),
        host=host,
        system=_system(host.system),
        on_arm=platforms.current().machine in ("aarch64", "arm64"),
    )
    write_text(folder / "issue.md", report)
