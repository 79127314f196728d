"""All that is needed to start a probe of one subject."""

import datetime
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from inferdiff import __version__
from inferdiff.envs import provide
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import cards, machine
from inferdiff.host.variables import probe_variables
from inferdiff.models import builtin
from inferdiff.plan.records import Plan
from inferdiff.records.hardware import Card
from inferdiff.records.measurement import InEffect, Origin
from inferdiff.records.model import Model, input_paths
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


class JobContext(Struct):
    """Where a job runs."""

    plan: Plan
    log: BinaryIO
    card: Card | None = None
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

    @property
    def limits(self) -> Limits:
        return self.context.plan.config.limits


def _card_obstacle(receipt: InstallRecord, card: Card) -> str | None:
    packages = receipt.lock.packages if receipt.lock else {}
    cuda = packages.get("cudatoolkit") or packages.get("cuda-version")
    return cards.obstacle(card, int(cuda.split(".")[0])) if cuda else None


def prepare(context: JobContext, subject: Subject, receipt: InstallRecord | None = None) -> Launch:
    plan = context.plan
    model = plan.models[subject.model]
    receipt = receipt or read_record(Path(subject.environment), InstallRecord)
    card = context.card if on_cuda(subject.target) else None
    date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    known = receipt.lock.hash if receipt.lock else receipt.request.fingerprint
    origin = Origin(__version__, date, machine.host(card), known, model.hash, subject, plan.config.limits)
    launch = Launch(context, subject, model, "", None, input_paths(subject.model, model), origin, InEffect())
    try:
        launch.python, paths = provide.python(receipt, machine.cores(), on_node=plan.cluster)
    except UnavailableError as error:
        launch.unavailable = str(error)
        return launch
    launch.path, launch.weights = builtin.files(model)
    for path in (launch.python, launch.path):
        if not Path(path).exists():
            raise UserError(f"{path} cannot be seen from {origin.host.name}. On a cluster, keep it on a shared disk.")
    # NumPy's own pool of threads does none of the model's work, and would spin beside it.
    settings = dict.fromkeys(_THREAD_VARIABLES, str(subject.threads)) | {"OPENBLAS_NUM_THREADS": "1"}
    if card:
        settings["CUDA_VISIBLE_DEVICES"] = card.uuid
        launch.unavailable = _card_obstacle(receipt, card)
    launch.variables = probe_variables(settings | subject.variables, paths)
    if receipt.lock and receipt.request.kind == "release":
        package = FRAMEWORKS[subject.framework].package
        launch.expected_version = receipt.lock.packages.get(package) or receipt.lock.packages.get(f"{package}-gpu")
    return launch
