"""All that touches the operating system or a GPU's driver. `OS` is this system's side of `interface.System`."""

from inferdiff.system import linux
from inferdiff.system.interface import System

OS: System = linux
