"""What the host needs to know of a framework. The code that drives one is the adapter in its folder."""

from msgspec import Struct

from inferdiff.frameworks.options import Group, check_groups
from inferdiff.frameworks.packaging import CudaWheels, SourceBuild
from inferdiff.records.names import Concern, Format, Options, SwitchValue, Target


class Switch(Struct, frozen=True):
    code: dict[SwitchValue, str]  # each value it takes, and the line that sets it
    tries: tuple[SwitchValue, ...]  # the values to try as a workaround, mildest first
    concerns: tuple[Concern, ...]
    cuda: bool | None = None  # only on CUDA, or only off it


class Framework(Struct, frozen=True):
    title: str
    package: str
    module: str
    formats: tuple[Format, ...]
    targets: tuple[Target, ...]
    one_thread: str = ""  # the line of Python that limits it to one thread
    switches: dict[str, Switch] = {}
    options: dict[str, Group] = {}
    # The option that turns optimiser passes off. As a switch, its value is their names, joined by commas.
    pass_switch: str | None = None

    variables: dict[str, str] = {}  # turn its telemetry off, when set before the import
    blocked_modules: tuple[str, ...] = ()  # send its telemetry, and it works without them
    placement_variables: dict[str, str] = {}  # for the process that proves where the layers ran

    pins_threads: bool = False  # to the cores that it has while it loads a model

    stand_by: str | None = None  # a shipped release that serves as a reference when a run has no other framework
    layer_decorations: tuple[str, ...] = ()  # patterns of what it adds to a node's name to name a layer

    other_packages: tuple[str, ...] = ()  # that install the same module, so that the version under test replaces them
    left_out: tuple[str, ...] = ()  # dependencies that are never installed
    undeclared: dict[str, tuple[str, ...]] = {}  # what its metadata omits, by the first release that needs it
    numpy_two: str = "0"  # the first release that works with NumPy 2, where earlier ones do not say that they fail
    executable_stack: bool = False  # whether some of its wheels ask for one
    cuda_wheels: CudaWheels | None = None
    source_build: SourceBuild | None = None

    @property
    def builds_from_source(self) -> bool:
        return self.source_build is not None

    @property
    def distributions(self) -> tuple[str, ...]:
        return self.package, self.package_for(cuda=True), *self.other_packages

    @property
    def before_import(self) -> list[str]:
        """The lines that turn telemetry off, in a script that has imported `os` and `sys`."""
        return [f'os.environ["{name}"] = "{value}"' for name, value in self.variables.items()] + [
            f'sys.modules["{name}"] = None' for name in self.blocked_modules
        ]

    def package_for(self, cuda: bool) -> str:
        return self.cuda_wheels.package if cuda and self.cuda_wheels else self.package

    def switch_line(self, name: str, value: SwitchValue) -> str:
        """The line of Python that sets a switch."""
        if name == self.pass_switch:
            return f"{name} = {str(value).split(',')}  # an argument of the call that loads the model"
        return self.switches[name].code[value]

    def check_options(self, options: Options, where: str) -> Options:
        """Returns them in the form that the adapter takes: scalars as text, and paths absolute."""
        return check_groups(self.options, options, where)

    def option_files(self, options: Options) -> list[str]:
        """The files that checked options name. A measurement depends on their content."""
        return [path for name, value in options.items() if self.options[name].kind == "files" for path in value]

    def busy_threads(self, threads: int, options: Options) -> int:
        """How many cores one inference can keep busy, since checked options can ask for more than `threads`."""
        asked = [value.get(key) for name, value in options.items() for key in self.options[name].thread_counts]
        return max([threads, *(int(count) for count in asked if count)])


def flag(line: str, concerns: tuple[Concern, ...], cuda: bool | None = None) -> Switch:
    return Switch({value: line.format(value) for value in (True, False)}, (False,), concerns, cuda)


def choice(line: str, **values: str) -> dict[SwitchValue, str]:
    return {name: line.replace("{}", value) for name, value in values.items()}


EVERYTHING: tuple[Concern, ...] = ("memory", "time", "correctness", "leak")
