"""The user's own input values: NumPy files and images."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from inferdiff.config.schema import InputEntry
from inferdiff.errors import UserError
from inferdiff.models.formats import check_file
from inferdiff.records.model import Declared, Image, Input


def _array(path: str, name: str, where: str) -> NDArray[Any]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            if name not in loaded.files and len(loaded.files) != 1:
                raise UserError(f"{where}: {path} has no array `{name}`. It has: {', '.join(loaded.files)}.")
            return np.asarray(loaded[name if name in loaded.files else loaded.files[0]])
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        if "pickle" in str(error):
            raise UserError(
                f"{where}: {path} holds pickled objects, or is no NumPy file. Pickles can run code, so they are "
                "never loaded. Save a plain array of numbers with `numpy.save`."
            ) from None
        raise UserError(f"{where}: {path} is truncated or damaged. Save it again with `numpy.save`.") from None


def _open(path: str, where: str) -> PIL.Image.Image:
    try:
        return PIL.ImageOps.exif_transpose(PIL.Image.open(path))
    except (OSError, PIL.Image.DecompressionBombError):
        raise UserError(f"{where}: {path} is no image that can be read. Give a PNG, a JPEG or a .npy.") from None


def _describe_image(declared: Declared, entry: InputEntry, path: str, where: str) -> Input:
    shape: list[int | str] = list(entry.shape or declared.shape or ["", 3, "", ""])
    if len(shape) not in (3, 4):
        raise UserError(f"{where}: an image needs an input of 3 or 4 dimensions. Give a .npy.")
    first = shape[-3] in (1, 3) or shape[-1] not in (1, 3)
    channels, height, width = shape[-3:] if first else (shape[-1], *shape[-3:-1])
    own = _open(path, where).size
    width, height = entry.size or [a if isinstance(a, int) else b for a, b in zip((width, height), own, strict=True)]
    channels = channels if isinstance(channels, int) else 3
    mean = entry.mean or [0.0]
    if channels not in (1, 3) or len(mean) not in (1, channels):
        raise UserError(
            f"{where}: an image has 1 or 3 channels, and `mean` one number or one for each. Got {channels}."
        )
    batch = [size if isinstance(size, int) else 1 for size in shape[:-3]]
    scale = entry.scale if entry.scale is not None else 1 / 255 if declared.dtype[0] == "f" else 1
    return Input(
        declared.name,
        declared.dtype,
        batch + ([channels, height, width] if first else [height, width, channels]),
        file=path,
        image=Image(scale, mean, entry.channels == "bgr", first),
    )


def describe(declared: Declared, entry: InputEntry, where: str) -> Input:
    path = str(Path(entry.file or "").expanduser())
    check_file(path, f"{where}.file", empty=UserError)
    if Path(path).suffix.lower() not in (".npy", ".npz"):
        return _describe_image(declared, entry, path, f"{where}.file")
    array = _array(path, declared.name, f"{where}.file")
    # A format that declares nothing takes the file's type, but for NumPy's default of float64.
    own_type = declared.shape is None and not entry.dtype and array.dtype.kind in "iub"
    dtype = array.dtype.name if own_type else declared.dtype
    if array.dtype.kind not in "fiub" or (
        np.dtype(dtype).kind != "f" and not np.array_equal(array, array.astype(dtype))
    ):
        raise UserError(f"{where}.file: {path} holds {array.dtype}, and the model takes {dtype}. Save it as that.")
    if entry.shape is not None and list(array.shape) != entry.shape:
        raise UserError(f"{where}: {path} has the shape {list(array.shape)}, not {entry.shape}. Remove `shape`.")
    return Input(declared.name, dtype, list(array.shape), file=path)


def read(one: Input) -> NDArray[Any]:
    assert one.file is not None
    if one.image is None:
        return _array(one.file, one.name, one.name).astype(one.dtype, order="C")
    channels, height, width = one.shape[-3:] if one.image.channels_first else (one.shape[-1], *one.shape[-3:-1])
    picture = _open(one.file, one.name).convert("RGB" if channels == 3 else "L")
    resized = picture.resize((width, height), PIL.Image.Resampling.BILINEAR)
    pixels = np.asarray(resized, np.float64).reshape(height, width, channels)
    values = ((pixels[..., ::-1] if one.image.bgr else pixels) - one.image.mean) * one.image.scale
    ordered = values.transpose(2, 0, 1) if one.image.channels_first else values
    return np.broadcast_to(ordered, one.shape).astype(one.dtype, order="C")
