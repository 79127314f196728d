"""The machine and the GPU that a measurement ran on."""

from msgspec import Struct, field


class Gpu(Struct, frozen=True):
    uuid: str
    name: str
    capability: str | None = None
    memory_bytes: int | None = None
    driver: str | None = None
    driver_cuda: int | None = None  # the newest major version of CUDA that the driver runs


class Host(Struct):
    name: str
    cpu: str
    cores: int
    memory_bytes: int
    system: str
    gpu: Gpu | None = field(default=None, name="card")

    @property
    def kind(self) -> str:
        """Measurements are compared only between hosts of one kind."""
        return f"{self.cpu} with {self.gpu.name}" if self.gpu else self.cpu
