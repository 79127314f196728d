"""The side of `interface.System` that needs only psutil and the standard library. Windows and macOS use it."""

import sys

from inferdiff.system.common import *  # noqa: F403
from inferdiff.system.portable.bounds import *  # noqa: F403
from inferdiff.system.portable.children import *  # noqa: F403
from inferdiff.system.portable.files import *  # noqa: F403
from inferdiff.system.portable.machine import *  # noqa: F403
from inferdiff.system.portable.watching import *  # noqa: F403

if sys.platform == "win32":
    from inferdiff.system.portable.windows import *  # noqa: F403
else:
    from inferdiff.system.portable.unix import *  # noqa: F403
    from inferdiff.system.posix import *  # noqa: F403
