"""All that touches the operating system or a GPU's driver. `OS` is this system's side of `interface.System`."""

import os
import sys

from inferdiff.system.interface import CHOICE, PORTABLE, System

OS: System
IS_PORTABLE = sys.platform != "linux" or os.environ.get(CHOICE) == PORTABLE
if IS_PORTABLE:
    from inferdiff.system import portable

    OS = portable
else:
    from inferdiff.system import linux

    OS = linux
