"""How OpenCV is built from source: only the DNN module and its Python bindings."""

from inferdiff.frameworks.packaging import Build, CudaLibraries, Needs, SourceBuild

_OFF = (
    "BUILD_TESTS BUILD_PERF_TESTS BUILD_EXAMPLES BUILD_JAVA BUILD_opencv_apps WITH_IPP WITH_ADE WITH_OPENCL "
    "WITH_NVCUVID WITH_NVCUVENC WITH_FFMPEG WITH_GSTREAMER WITH_GTK WITH_JPEG WITH_PNG WITH_TIFF WITH_WEBP "
    "WITH_OPENJPEG WITH_JASPER WITH_OPENEXR WITH_LAPACK WITH_EIGEN WITH_KLEIDICV"
)
_CUDA_PARTS = ("cuda-cudart-dev", "libcublas-dev", "libnpp-dev", "libcufft-dev")


def _cmake_options(build: Build) -> dict[str, str]:
    options = dict.fromkeys(_OFF.split(), "OFF") | {
        "OPENCV_DOWNLOAD_PATH": f"{build.work}/downloads",  # by default it is inside the user's source
        "OPENCV_PYTHON3_INSTALL_PATH": "python",
        "OPENCV_SKIP_PYTHON_LOADER": "ON",  # the loader holds absolute paths
        "PYTHON3_EXECUTABLE": f"{build.toolchain}/bin/python",
        "BUILD_LIST": "dnn,cudev,python3" if build.cuda_arch else "dnn,python3",
    }
    if build.cuda_arch:
        options |= dict.fromkeys(("WITH_CUDA", "WITH_CUDNN", "OPENCV_DNN_CUDA"), "ON") | {
            "OPENCV_EXTRA_MODULES_PATH": f"{build.contrib}/modules",
            # Without this, every .cu file fails with "cicc: not found".
            "CUDA_NVCC_EXECUTABLE": f"{build.toolkit or build.toolchain}/bin/nvcc",
            "CUDA_ARCH_BIN": build.cuda_arch,
            "CUDA_ARCH_PTX": "",
        }
        if build.toolkit:
            options["CUDA_TOOLKIT_ROOT_DIR"] = build.toolkit
    return options


SOURCE_BUILD = SourceBuild(
    package="opencv-contrib-python-headless",
    tree="opencv",
    contrib="opencv_contrib",
    tools=("python=3.9", "numpy<2", "cmake<4", "ninja"),
    compiler="12",
    cuda=CudaLibraries("12.1", ("cuda-version=12.1", "cuda-nvcc=12.1", *_CUDA_PARTS, "cudnn=8.9")),
    needs=(
        Needs("CUDA", "12.0", "4.7"),  # which has no texture references
        Needs("CUDA", "12.2", "4.9"),  # opencv#24669
        Needs("CUDA", "13.0", "4.13"),  # opencv#28136
        Needs("cuDNN", "9.0", "4.10"),  # opencv#24983
    ),
    cmake_options=_cmake_options,
)
