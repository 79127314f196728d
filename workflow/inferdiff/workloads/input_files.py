"""The user's own input values: NumPy files, images and text."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from inferdiff.config.schema import InputEntry
from inferdiff.errors import UserError
from inferdiff.records.model import Declared, Image, Input, fits
from inferdiff.workloads import guesses
from inferdiff.workloads.formats import IMAGES, cannot_read, check_file

ARRAYS = (".npy", ".npz")
TEXT = ".txt"
_WHITE_16_BITS = 65535
_ORIENTATION = 0x0112  # the EXIF tag; values above 4 swap the width and the height


@contextmanager
def _numpy_errors(path: str, where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise UserError(
                f"{where}: {path} holds pickled objects, or is no NumPy file. Pickles can run code, so they are "
                "never loaded. Save a plain array of numbers, or of `dtype=str`, with `numpy.save`."
            ) from None
        raise UserError(f"{where}: {path} is truncated or damaged. Save it again with `numpy.save`.") from None


def array_names(path: str, where: str) -> list[str]:
    """Those of an .npz. Other files have none."""
    if Path(path).suffix.lower() != ".npz":
        return []
    with _numpy_errors(path, where), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def check_arrays(path: str, where: str) -> None:
    with _numpy_errors(path, where):
        if not isinstance(loaded := np.load(path, allow_pickle=False), np.ndarray):
            with loaded:
                dict(loaded)


def _array(path: str, input_: Input, where: str) -> NDArray[Any]:
    with _numpy_errors(path, where):
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            names = [name for name in (input_.name, input_.array) if name in loaded.files]
            if not names and len(loaded.files) != 1:
                raise UserError(f"{where}: {path} has no array `{input_.name}`. It has: {', '.join(loaded.files)}.")
            return np.asarray(loaded[(names or loaded.files)[0]])


def _lines(path: str, input_: Input, where: str) -> NDArray[Any]:
    """A string on each line. Where the model takes several columns, tabs separate them."""
    if input_.dtype != "str":
        raise UserError(
            f"{where}: {path} is text, and `{input_.name}` takes {input_.dtype}. Tokenise or parse it, and save "
            "the arrays with `numpy.savez`."
        )
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{where}: {path} is not UTF-8. Save it as UTF-8.")
    lines = [line for line in text.split("\n") if line.strip()]
    declared: list[int | str] = input_.declared if input_.declared is not None else [""]
    columns = declared[1] if len(declared) == 2 and isinstance(declared[1], int) else 1
    rows = [[cell.strip() for cell in (line.split("\t") if columns > 1 else [line])] for line in lines]
    if not rows or any(len(row) != columns for row in rows):
        expected = f"{columns} strings, separated by tabs" if columns > 1 else "one string"
        raise UserError(f"{where}: each line of {path} must hold {expected}.")
    array = np.array(rows, str)
    if columns > 1 or (not declared and array.size > 1):
        return array
    shapes = ([len(rows) if axis == place else 1 for axis in range(len(declared))] for place in range(len(declared)))
    fitting = [shape for shape in shapes if fits(declared, shape)]
    return array.reshape(fitting[0] if fitting else [len(rows), *[1] * len(declared)][: len(declared)])


def _check_range(array: NDArray[Any], dtype: str, path: str, where: str, fix: str) -> None:
    """A cast would turn such values into infinity, or wrap them around."""
    least, largest = guesses.limits(dtype)
    finite = array[np.isfinite(array)]
    if finite.size and not least <= finite.min().item() <= finite.max().item() <= largest:
        raise UserError(
            f"{where}: {path} gives values from {finite.min():g} to {finite.max():g}, and the model's {dtype} holds "
            f"{least:g} to {largest:g}. {fix}"
        )


def _cast(array: NDArray[Any], dtype: str, path: str, where: str) -> NDArray[Any]:
    if dtype == "str" and array.dtype.kind in "US":
        return np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array
    if dtype != "str" and array.dtype.kind in "fiub":
        if not np.can_cast(array.dtype, dtype):
            _check_range(array, dtype, path, where, "Scale or clip them, as your program does.")
        with np.errstate(invalid="ignore"):
            cast = array.astype(dtype, order="C", copy=False)
        if cast.dtype.kind == "f" or np.array_equal(array, cast):
            return cast
    raise UserError(f"{where}: {path} holds {array.dtype}, and the model takes {dtype}. Save it as that.")


@contextmanager
def _picture(path: str, where: str) -> Iterator[PIL.Image.Image]:
    try:
        with PIL.Image.open(path) as picture:
            yield picture
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError):
        raise UserError(f"{where}: {path} is no image that can be read. Give a PNG, a JPEG or a .npy.") from None


def check_image(path: str, where: str) -> None:
    """A file that is neither NumPy's nor a .txt has to be an image."""
    suffix = Path(path).suffix.lower()
    if suffix not in IMAGES:
        try:
            with _picture(path, where) as picture:
                picture.load()
        except UserError:
            raise UserError(f"{where}: {path} {cannot_read(suffix)}") from None


def _image_shape(input_: Input, path: str, where: str) -> list[int]:
    assert input_.image is not None
    with _picture(path, where) as picture:
        sides = picture.size
        if any(input_.image.own_sides) and picture.getexif().get(_ORIENTATION, 1) > 4:
            sides = sides[::-1]
    shape = list(input_.shape)
    axes = (-1, -2) if input_.image.channels_first else (-2, -3)
    for axis, own, side in zip(axes, input_.image.own_sides, sides, strict=True):
        shape[axis] = side if own else shape[axis]
    return shape


def _deep_scale(input_: Input, pixels: NDArray[Any], is_float: bool, path: str, where: str) -> float:
    """The default for an image of more than 8 bits: white is 1 for floats, and 255 for an input of 8 bits."""
    dtype = np.dtype(input_.dtype)
    if is_float and dtype.kind == "f":
        return 1
    if is_float or pixels.min() < 0 or pixels.max() > _WHITE_16_BITS:
        raise UserError(
            f"{where}: {path} has pixels of 32 bits, from {pixels.min():g} to {pixels.max():g}, so its white is "
            "not known. Give the input a `scale`, or save it as a .npy."
        )
    return 1 / _WHITE_16_BITS if dtype.kind == "f" else 255 / _WHITE_16_BITS if dtype.itemsize == 1 else 1


def _pixels(input_: Input, path: str, where: str) -> NDArray[Any]:
    assert input_.image is not None
    image, shape = input_.image, _image_shape(input_, path, where)
    channels, height, width = shape[-3:] if image.channels_first else (shape[-1], *shape[-3:-1])
    scale = image.scale
    with _picture(path, where) as stored:
        picture = PIL.ImageOps.exif_transpose(stored)
        if picture.mode[0] in "IF":  # converting these to RGB would clip them at 255
            deep = np.asarray(picture, np.float32)
            scale = _deep_scale(input_, deep, picture.mode == "F", path, where) if image.follows_depth else scale
            picture = PIL.Image.fromarray(deep)
        else:
            picture = picture.convert("RGB" if channels == 3 else "L")
        resized = picture.resize((width, height), PIL.Image.Resampling.BILINEAR)
    pixels = np.asarray(resized, np.float64).reshape(height, width, -1)
    values = ((pixels[..., ::-1] if image.bgr else pixels) - image.mean) * scale
    values = values if input_.dtype[0] == "f" else values.round()
    _check_range(values, input_.dtype, path, where, "Give the input a `mean` and a `scale` under `inputs`.")
    ordered = values.transpose(2, 0, 1) if image.channels_first else values
    return np.broadcast_to(ordered, shape).astype(input_.dtype, order="C")


def _describe_image(declared: Declared, entry: InputEntry, path: str, where: str) -> Input:
    shape: list[int | str] = list(entry.shape or declared.shape or ["", 3, "", ""])
    if len(shape) not in (3, 4) or declared.dtype == "str":
        raise UserError(
            f"{where}: {path} is taken for an image, which needs an input of numbers in 3 or 4 dimensions. "
            "Give a .npy, an .npz or, for strings, a .txt."
        )
    first = shape[-3] in (1, 3) or shape[-1] not in (1, 3)
    channels, height, width = shape[-3:] if first else (shape[-1], *shape[-3:-1])
    width, height = entry.size or (width, height)
    own_sides = (isinstance(width, str), isinstance(height, str))
    channels = channels if isinstance(channels, int) else 3
    mean = entry.mean or [0.0]
    if channels not in (1, 3) or len(mean) not in (1, channels):
        raise UserError(
            f"{where}: an image has 1 or 3 channels, and `mean` one number or one for each. Got {channels}."
        )
    sizes = [*shape[:-3], *([channels, height, width] if first else [height, width, channels])]
    scale = entry.scale if entry.scale is not None else 1 / 255 if declared.dtype[0] == "f" else 1
    image = Image(scale, mean, entry.channels == "bgr", first, entry.scale is None, own_sides)
    input_ = Input(declared.name, declared.dtype, [size if isinstance(size, int) else 1 for size in sizes], image=image)
    input_.shape, input_.file = _image_shape(input_, path, where), path
    return input_


def describe(declared: Declared, entry: InputEntry, where: str, array_name: str | None = None) -> Input:
    path, here = str(Path(entry.file or "").expanduser()), f"{where}.file"
    check_file(path, here, empty=UserError)
    suffix = Path(path).suffix.lower()
    if suffix not in (*ARRAYS, TEXT):
        check_image(path, here)
        return _describe_image(declared, entry, path, here)
    input_ = Input(declared.name, declared.dtype, [], file=path, declared=declared.shape, array=array_name)
    if declared.shape is None and not entry.dtype and suffix in ARRAYS:
        # A format that declares nothing takes the file's type, unless that is a float such as NumPy's float64.
        own = _array(path, input_, here).dtype
        input_.dtype = own.name if own.kind in "iub" and declared.dtype != "str" else declared.dtype
    input_.shape = list(read(input_, path, here).shape)
    if entry.shape is not None and input_.shape != entry.shape:
        raise UserError(f"{where}: {path} has the shape {input_.shape}, not {entry.shape}. Remove `shape`.")
    return input_


def shape_of(input_: Input, path: str, where: str) -> list[int]:
    """Without decoding an image."""
    return _image_shape(input_, path, where) if input_.image else list(read(input_, path, where).shape)


def read(input_: Input, path: str | None = None, where: str | None = None) -> NDArray[Any]:
    """The input's own file, or a sample."""
    path, where = path or input_.file, where or input_.name
    assert path is not None
    if input_.image:
        return _pixels(input_, path, where)
    if Path(path).suffix.lower() == TEXT:
        return _lines(path, input_, where)
    array = _cast(_array(path, input_, where), input_.dtype, path, where)
    if input_.declared and array.ndim == len(input_.declared) - 1 and fits(input_.declared, [1, *array.shape]):
        array = array[np.newaxis]  # one example, saved without its batch dimension
    return np.ascontiguousarray(np.moveaxis(array, 1, -1)) if input_.to_channels_last and array.ndim == 4 else array
