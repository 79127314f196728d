"""All that is needed to start a probe of one subject."""

import datetime
import io
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from msgspec import UNSET, Struct, field, structs

from inferdiff import __version__, checksums, locations
from inferdiff.cache import hold
from inferdiff.envs import provide
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, read_record
from inferdiff.frameworks.registry import FRAMEWORKS, TELEMETRY_OFF
from inferdiff.probes.patience import Patience
from inferdiff.records.hardware import Gpu
from inferdiff.records.measurement import Attempt, InEffect, Measurement, Origin, Peak, Usage
from inferdiff.records.model import Model, PreparedModel, input_paths
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject
from inferdiff.records.tolerance import Tolerance
from inferdiff.store import results
from inferdiff.system import gpus, machine
from inferdiff.system.variables import probe_variables
from inferdiff.workloads import builtin

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
_PEAK_GRAIN_BYTES = 4 << 20  # so that a peak that creeps up still dates from its first large step

M = TypeVar("M", bound=Measurement)


class JobContext(Struct, kw_only=True):
    """Where a task runs, and how much effort it may take."""

    log: BinaryIO = field(default_factory=io.BytesIO)
    limits: Limits = field(default_factory=Limits)
    tolerance: Tolerance = field(default_factory=Tolerance)
    budget_s: float = 0
    leak_budget_s: float = 20
    installer: str = "rattler"
    cluster: bool = False
    gpu: Gpu | None = None
    patience: Patience = field(default_factory=Patience)
    can_grow: bool = False  # on a cluster, whether another attempt would get more memory


class Launch(Struct):
    context: JobContext
    subject: Subject
    model: Model
    path: str
    weights: str | None
    inputs: dict[str, str]
    origin: Origin
    in_effect: InEffect  # filled in as probes report
    python: str = ""
    variables: dict[str, str] = {}
    expected_version: str | None = None
    unavailable: str | None = None
    usage: Usage = field(default_factory=Usage)
    placement_variables: dict[str, str] = {}  # added in the process that proves placement
    is_whole_environment: bool = False  # whether the user's own Python or lock is compared, and not a release alone
    imports_as_locked: bool = False  # whether the user chose every package, so that a failed import is their result
    replaced: dict[str, str] = {}  # for a program: by a model's path, the file to load in its place
    attempts: dict[str, Attempt] = {}
    peaks: dict[str, Peak] = {}
    alone: bool = True  # whether our other jobs wait meanwhile

    def record(self, kind: type[M]) -> M:
        """An empty one, which shares what the probe's processes report."""
        return kind(
            origin=self.origin, in_effect=self.in_effect, usage=self.usage, attempts=self.attempts, peaks=self.peaks
        )

    def changed(self, **settings: Any) -> "Launch":
        """With other `threads` or `switches`."""
        return structs.replace(self, subject=structs.replace(self.subject, **settings))

    def note_peak(self, when: str, private_bytes: int, repeats: int = 0, in_passing: bool = False) -> Peak:
        peak = self.peaks.setdefault(when, Peak(in_passing=in_passing))
        if private_bytes > peak.private_bytes + _PEAK_GRAIN_BYTES:
            is_new = 0.9 * private_bytes > peak.private_bytes
            peak.private_bytes, peak.reached_after, peak.times = private_bytes, repeats, 0 if is_new else peak.times
        peak.times += private_bytes >= 0.9 * peak.private_bytes
        peak.out_of = max(peak.out_of, repeats)
        return peak

    @property
    def limits(self) -> Limits:
        return self.context.limits


@cache
def _record(path: str) -> InstallRecord:
    return read_record(Path(path), InstallRecord)


@cache
def _python(path: str, cluster: bool) -> tuple[str, dict[str, list[str]]]:
    return provide.python(_record(path), machine.cores(), on_node=cluster)


def _cuda_version(record: InstallRecord) -> str | None:
    packages = record.lock.packages if record.lock else {}
    return packages.get("cudatoolkit") or packages.get("cuda-version")


def _kernel_cache(name: str, chosen: str | None) -> Path:
    """Where the driver keeps the PTX that it has compiled. Where it cannot write, every process compiles again."""
    if chosen:
        with suppress(OSError):
            (folder := Path(chosen, f"inferdiff-{name}").absolute()).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    hold(folder := locations.cache() / "kernels" / name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def prepare(context: JobContext, subject: Subject) -> Launch:
    if checksums.is_damaged(Path(subject.model).parent):
        raise UserError(f"{Path(subject.model).parent}: was damaged during the run. Run again, which repairs it.")
    model = read_record(Path(subject.model), PreparedModel).model
    record = _record(environment := os.path.abspath(subject.environment))
    known_by = record.lock.hash if record.lock else record.request.fingerprint
    gpu = context.gpu if on_cuda(subject.target) else None
    date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    origin = Origin(__version__, date, machine.host(gpu), known_by, model.hash, subject, context.limits)
    origin.inputs_hash, origin.reads = results.inputs_hash(subject.model), model.reads
    launch = Launch(context, subject, model, "", None, input_paths(subject.model, model), origin, InEffect())
    launch.path, launch.weights = builtin.files(model)
    try:
        launch.python, paths = _python(environment, context.cluster)
    except UnavailableError as error:
        launch.unavailable = str(error)
        return launch
    for path in (launch.python, launch.path):
        if not Path(path).exists():
            raise UserError(f"{path} cannot be seen from {origin.host.name}. On a cluster, keep it on a shared disk.")
    # NumPy's own pool of threads does none of the model's work, and would spin beside it.
    settings = dict.fromkeys(_THREAD_VARIABLES, str(subject.threads)) | {"OPENBLAS_NUM_THREADS": "1"}
    if gpu:
        settings["CUDA_VISIBLE_DEVICES"] = gpu.uuid
        settings["CUDA_CACHE_MAXSIZE"] = str(4 << 30)  # the most that the driver takes
        if cuda := _cuda_version(record):
            launch.unavailable = gpus.obstacle(gpu, cuda)
    launch.placement_variables = FRAMEWORKS[subject.framework].placement_variables
    launch.variables = probe_variables(settings | TELEMETRY_OFF | subject.variables, paths)
    if gpu:
        chosen = launch.variables.get("CUDA_CACHE_PATH") or os.environ.get("CUDA_CACHE_PATH")
        launch.variables["CUDA_CACHE_PATH"] = str(_kernel_cache(digest(known_by, gpu.name, gpu.driver), chosen))
    if model.is_program and not on_cuda(subject.target):
        launch.variables["CUDA_VISIBLE_DEVICES"] = ""  # or it could use a GPU, and its figures would say CPU
    launch.is_whole_environment = record.request.kind in ("python", "file", "requirements")
    launch.imports_as_locked = launch.is_whole_environment and record.request.packages is not UNSET
    if record.lock and record.request.kind == "release":
        package = FRAMEWORKS[subject.framework].package_for(record.request.cuda)
        launch.expected_version = record.lock.packages.get(package)
    return launch
