"""Findings built from figures that a test states, for reports that would take a long run or a GPU to get."""

from msgspec import structs

from inferdiff import words
from inferdiff.config.schema import Config
from inferdiff.files import digest
from inferdiff.plan.checks import gate_of
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.comparison import pairs
from inferdiff.records.explanation import Bisection, Workaround
from inferdiff.records.finding import BatchResult, Case, Finding, Findings, Observation, Suspect, Variant
from inferdiff.records.hunt import Cause, HuntSummary, OperatorMap, Step
from inferdiff.records.leak import LeakResult
from inferdiff.records.model import InputUsed
from inferdiff.records.outputs import OutputDifference
from inferdiff.records.settings import Sources
from inferdiff.report import html
from inferdiff.report.provenance import Provenance

MIB = 1 << 20
GATE = gate_of(Config())
FIELDS = {name: aspect.figure for name, aspect in ASPECTS.items() if aspect.figure}
USUAL = {"latency_s": 0.01, "peak_memory_bytes": 100 * MIB, "leak": LeakResult("none"), "device": "CPU"}


class Report:
    def __init__(self, *versions, framework="onnxruntime"):
        self.framework, self.versions = framework, list(versions or ("1.19", "1.32"))
        self.findings = Findings(
            inferdiff="0.1.0",
            command="inferdiff run",
            config=Sources(),
            versions={framework: self.versions},
            inputs={},
            cases=[],
            findings=[],
            side_by_side=[],
        )

    def add(self, model="m", target="cpu", requested=True, usual=USUAL, **figures):
        """Each figure is a field of Case: a list with a value for each version, or one value for all."""
        cases = []
        for at, version in enumerate(self.versions):
            own = {name: value[at] if isinstance(value, list) else value for name, value in figures.items()}
            own = (usual if own.get("status", "ok") == "ok" else {"message": "no kernel."}) | own
            names = {"model": model, "framework": self.framework, "version": version, "target": target}
            figure_of = {"outputs": "", "memory": "peak_memory_bytes", "latency": "latency_s", "leak": "leak"}
            probes = [probe for probe, name in figure_of.items() if not name or (usual | figures).get(name)]
            cases.append(Case(**names, requested=requested, results=dict.fromkeys(probes, ""), **own))
        self.findings.cases += cases
        self.findings.inputs[model] = [InputUsed("x", "float32", [1, 3, 64, 64], "uniform in [0, 1)", [])]
        first = next((at for at, case in enumerate(cases[:-1]) if case.status != "unavailable"), 0)
        running = next((at for at, case in enumerate(cases[:-1]) if case.status == "ok"), first)
        for pair in pairs(cases, range(first, running + 1)):
            self.findings.findings += compared(*pair)
        return self

    def finding(self, aspect, **wanted):
        [found] = [
            finding
            for finding in self.findings.findings
            if all(getattr(finding, name) == value for name, value in (wanted | {"aspect": aspect}).items())
        ]
        return found

    def change(self, aspect, where=None, what=None, **fields):
        """Sets fields of the one finding that matches. `what` ends its summary."""
        finding = self.finding(aspect, **(where or {}))
        if "verdict" in fields:
            finding.no_worse = fields["verdict"] in ("same", "improved")
        for name, value in fields.items():
            setattr(finding, name, value)
        if what:
            finding.summary = f"{words.pair(finding)}: {what}."
        return self

    def page(self, gate=GATE):
        return html.render(self.findings, gate, [], Provenance())


def compared(baseline, candidate):
    def finding(aspect, verdict, what, **more):
        names = {name: getattr(candidate, name) for name in ("model", "framework", "target")}
        names |= {"aspect": aspect, "baseline": baseline.version, "candidate": candidate.version}
        found = Finding(id=digest(names, length=8), **names, verdict=verdict, summary="", **more)
        found.summary = f"{words.pair(found)}: {what}."
        return found

    runs = baseline.status == "ok", candidate.status == "ok"
    if "unavailable" in (baseline.status, candidate.status):
        return [finding("status", "inconclusive", "one was not measured")] if candidate.requested or any(runs) else []
    if runs != (True, True):
        verdicts = {(True, False): ("regressed", "it now fails"), (False, True): ("improved", "it now runs")}
        return [finding("status", *verdicts.get(runs, ("same", "neither runs")))]
    found = [finding("status", "same", "both run"), finding("outputs", "same", "outputs are identical")]
    for aspect, field in FIELDS.items():
        if (before := getattr(baseline, field)) and (after := getattr(candidate, field)):
            ratio, text = after / before, words.size if "memory" in aspect else words.duration
            verdict = "regressed" if ratio > 1.05 else "improved" if ratio < 1 / 1.05 else "same"
            interval = (ratio * 0.995, ratio * 1.005)
            verb = {"regressed": "rose", "improved": "fell", "same": "is the same"}[verdict]
            what = f"{TITLES[aspect]} {verb}: {text(before)} → {text(after)}, {words.estimate(ratio, interval)}"
            found.append(
                finding(aspect, verdict, what, ratio=ratio, interval=interval, confidence=0.999, tolerance=0.05)
            )
    return found + ([finding("leak", "same", "no leak")] if baseline.leak and candidate.leak else [])


def many_regressions(count=60):
    report = Report("1.19", "1.23", "1.32")
    for at in range(count):
        slower = 0.01 * (1.2 + at / 50)
        report.add(f"model_{at:02}", latency_s=[0.01, 0.01, slower], load_time_s=[0.5, 0.1 + at / 400, 0.1 + at / 400])
    return report.add("steady")


def layers():
    """Twelve large changes that are noise, one real loss, and a real gain that is larger still."""
    noise = [Suspect(f"/backbone/stage{at}/block/conv/Conv", "Conv", 0.01, 0.012, 0.07, False) for at in range(12)]
    return [Suspect("slow", "PRelu", 0.001, 0.002, 0.16, True), *noise, Suspect("fast", "Gemm", 0.02, 0.01, -1, True)]


def on_a_gpu():
    """GPU figures, a batch sweep, an accepted regression, and a target that the first version lacks."""

    def sweep(largest, multiple):
        sizes = [size for size in (1, 2, 4, 8) if size <= largest]
        ran = [BatchResult(size, "ok", None, 900 * MIB, size * multiple * 512 * MIB, multiple, 80.0) for size in sizes]
        return ran + [BatchResult(4, "out_of_memory", "Failed to allocate memory", *[None] * 4)] * (largest < 4)

    report = Report("1.10", "1.19", "1.32").add("reduce", latency_s=[0.315, 0.08, 0.08])
    report.add(
        "reduce",
        target="cuda",
        requested=False,
        status=["unavailable", "ok", "ok"],
        device=[None, "NVIDIA A100", "NVIDIA A100"],
        tf32=[None, True, True],
        latency_s=[None, 0.004, 0.005],
        gpu_memory_bytes=[None, 520 * MIB, 2570 * MIB],
        batches=[[], sweep(8, 1), sweep(2, 5)],
        max_batch=[None, 8, 2],
    )
    return report.change("latency", {"target": "cuda"}, accepted="the new kernel is deterministic")


def of_every_kind():
    """What is hard to word: a regression between later versions, wide intervals, samples, steps and variants."""
    report = Report("1.10", "1.19", "latest")
    releases = {"imported_version": ["1.10.0", "1.19.2", "1.32.0"]}
    kept = LeakResult("retained", retained_bytes=33 * MIB, new_shapes=40, bytes_per_new_shape=7 << 10)
    report.add("net", latency_s=[0.0447, 0.0327, 0.0435], load_time_s=[0.0018, 0.0018, 0.0026], leak=kept, **releases)
    for pair in ({"baseline": "1.10", "candidate": "latest"}, {"baseline": "1.19", "candidate": "latest"}):
        report.change("load_time", pair, "load time is the same", verdict="same", tolerance=0.01 / 0.0018)
        operators = [Suspect("PRelu", "PRelu", 0.001, 0.002, 0.16, True)]
        report.change("latency", pair, layers=layers(), operators=operators)
    off = Workaround(
        "arena", False, "options.enable_cpu_mem_arena = False", 1, "Turning arena off cures it.", {}, None, None
    )
    report.change("latency", pair, workarounds=[off], command="inferdiff bisect net onnxruntime 1.19.2 1.32.0")
    report.findings.bisections.append(
        Bisection(
            model="net", framework="onnxruntime", target="cpu", aspect="latency", last_good="1.26.0", first_bad="1.27.0"
        )
    )
    report.add("noisy", latency_s=[0.01, 0.0073, 0.0096], latency_p99_s=[0.0126, 0.0126, 0.107], **releases)
    unsure = {"verdict": "inconclusive", "command": "inferdiff run --config timing=more"}
    report.change(
        "latency", {"model": "noisy", "candidate": "1.19"}, "latency is inconclusive", interval=(0.0017, 310), **unsure
    )
    overall = {"model": "noisy", "baseline": "1.10", "candidate": "latest"}
    report.change("latency", overall, "latency is no worse", interval=(0.9, 1.03), no_worse=True, **unsure)
    report.add(
        "decoder",
        observations=[[], [], [Observation("shape_cache", "It keeps memory for each new shape.")]],
        **releases,
    )
    for baseline in ("1.10", "1.19"):
        pair = {"model": "decoder", "baseline": baseline, "candidate": "latest"}
        report.change("outputs", pair, "output y differs", verdict="regressed", worst_sample="long.npz", step=7)
        report.change(
            "outputs", pair, outputs=[OutputDifference("y", 1, "values", part="row 4", sample="long.npz", step=7)]
        )
    drift = OutputDifference("y", 1, max_absolute_error=0.25, allowed_error=0.001, rounding=0.27)
    report.change("outputs", overall, "outputs differ only by rounding", outputs=[drift])
    base = report.findings.cases[0]
    for version in report.versions:
        sides = structs.replace(base, version="net"), structs.replace(base, version="net_int8", latency_s=0.02)
        names = {"model": "net", "variant": "net_int8", "framework": "onnxruntime", "version": version, "target": "cpu"}
        summary = f"net_int8 against net on {version}: latency 0.45×."
        report.findings.variants.append(Variant(**names, size_ratio=0.26, findings=compared(*sides), summary=summary))
    report.findings.warnings.append("accept[0] (net, leak) matches no regression.")
    return report


def of_a_hunt(found=True):
    report, causes = Report(), []
    if found:
        report.add("pad", usual={}).change("outputs", what="output y differs", verdict="regressed")
        names = {"framework": "onnxruntime", "baseline": "1.19", "candidate": "1.32", "aspect": "outputs"}
        finding = report.finding("outputs").id
        causes.append(Cause(**names, operators=["Pad", "AveragePool"], model="hunt/pad/model.onnx", finding=finding))
        causes[0].steps = [
            Step("", "float32[1, 3, 8, 8]"),
            Step("Pad", "pads=[1, 1]", [0]),
            Step("AveragePool", "", [1]),
        ]
        causes[0].also = [["Pad", name] for name in ("Relu", "Abs", "Neg", "Exp", "Log", "Sin", "Cos")]
    cells = {"Abs": ["runs", "no_difference"], "Pad": ["runs", "regressed" if found else "no_difference"]}
    operators = OperatorMap(framework="onnxruntime", target="cpu", versions=report.versions, cells=cells)
    report.findings.hunt = HuntSummary(tried=4000, operators_covered=2, causes=causes, searched_s=120, maps=[operators])
    return report
