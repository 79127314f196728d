"""Linux's side of `interface.System`, which says what each function does."""

from inferdiff.system.common import *  # noqa: F403
from inferdiff.system.linux.children import *  # noqa: F403
from inferdiff.system.linux.files import *  # noqa: F403
from inferdiff.system.linux.machine import *  # noqa: F403
from inferdiff.system.linux.processes import *  # noqa: F403
from inferdiff.system.linux.watching import *  # noqa: F403
from inferdiff.system.posix import *  # noqa: F403
