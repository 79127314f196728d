"""What each framework's environment needs."""

from collections.abc import Iterator

from packaging.version import Version

from inferdiff.envs import releases
from inferdiff.envs.lock import Recipe, Request, subdir
from inferdiff.errors import UnavailableError, UserError
from inferdiff.frameworks.registry import FRAMEWORKS

OPENCV_SOURCE_PACKAGE = "opencv-contrib-python-headless"  # its source package holds OpenCV and contrib
LEFT_OUT = ("openvino-telemetry",)

_CUDA_PARTS = [
    "cuda-cudart",
    "cuda-nvrtc",
    "libcublas",
    "libcufft",
    "libcurand",
    "libcusparse",
    "libnvjitlink",
]
# From the requirements table of ONNX Runtime's CUDA provider, by the first release of each pair. Where
# conda-forge lacks the exact one, it is the next of the same major version, which is compatible.
_ONNXRUNTIME_CUDA = {
    "1.27": ["cuda-version>=13.0,<13.1", *_CUDA_PARTS, "cudnn=9"],
    "1.21": ["cuda-version>=12.8,<12.9", *_CUDA_PARTS, "cudnn=9"],
    "1.19": ["cuda-version>=12.2,<12.5", *_CUDA_PARTS, "cudnn=9"],
    "1.15": ["cudatoolkit=11.8", "cudnn=8.9"],
    "1.13": ["cudatoolkit=11.6", "cudnn>=8.2.4,<8.6"],
    "1.9": ["cudatoolkit>=11.4,<11.6", "cudnn=8.2"],
    "1.7": ["cudatoolkit=11.0", "cudnn=8.0"],
    "1.5": ["cudatoolkit=10.2", "cudnn=8.0"],
    "1.2": ["cudatoolkit=10.1", "cudnn=7.6"],
    "0": ["cudatoolkit=10.0", "cudnn=7.6"],
}
_OPENCV_CUDA = [
    "cuda-version=12.1",
    "cuda-nvcc=12.1",
    "cuda-cudart-dev",
    "libcublas-dev",
    "libnpp-dev",
    "libcufft-dev",
    "cudnn=8.9",
]


def for_release(request: Request, where: str) -> Iterator[Recipe]:
    """Recipes to try in turn; the first that can be solved wins."""
    package = FRAMEWORKS[request.framework].package
    version = releases.find(package, request.version or "latest", where)
    cuda: list[str] = []
    if request.cuda:
        package += "-gpu"
        try:
            version = releases.find(package, request.version or "latest", where)
        except UserError:
            raise UnavailableError(f"the package index has no {package} {request.version}.") from None
        cuda = next(specs for first, specs in _ONNXRUNTIME_CUDA.items() if version >= Version(first))
    pythons = releases.pythons(package, version)
    if not pythons:
        raise UnavailableError(f"{package} {version} has no wheel for {subdir()} and Python 3.7 or later.")
    for python in pythons:
        # Releases from before NumPy 2 fail with it, and their metadata doesn't say so.
        for numpy in ("numpy<2", "numpy"):
            yield Recipe(["conda-forge"], [f"python={python}", *cuda], [f"{package}=={version}", numpy])


def for_source(request: Request) -> Recipe:
    conda = ["python=3.9", "numpy<2", "cmake<4", "ninja"]
    if request.toolkit is None:  # the user's toolkit goes with the user's compiler
        conda += [f"gcc_{subdir()}=12", f"gxx_{subdir()}=12", *(_OPENCV_CUDA if request.cuda else [])]
    return Recipe(["conda-forge"], conda, [])
