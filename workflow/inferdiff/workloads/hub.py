"""Models on Hugging Face, pinned to a revision by a lock in `envs/`."""

import errno
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.errors import UserError, progress
from inferdiff.files import FORMAT, digest, read_record, slug, write_record
from inferdiff.workloads import formats

if TYPE_CHECKING:
    from huggingface_hub import HfUri

SCHEME = "hf://"


class Pin(Struct, kw_only=True):
    format: int = FORMAT
    model: str
    revision: str


def pin_path(address: str) -> Path:
    return locations.ENVS / f"hf-{slug(address.removeprefix(SCHEME))}.lock.json"


def pinned(address: str) -> str | None:
    return read_record(pin_path(address), Pin).revision if pin_path(address).exists() else None


def _parsed(address: str, where: str) -> "HfUri":
    from huggingface_hub import errors, parse_hf_uri

    with suppress(errors.HfUriError):
        uri = parse_hf_uri(address)
        if uri.path_in_repo and uri.type != "bucket":  # which has no revisions to pin
            return uri
    raise UserError(f"{where}: expected hf://owner/repo/path, or hf://owner/repo@revision/path.")


def _download(uri: "HfUri", file: str, revision: str | None, where: str) -> Path:
    import huggingface_hub
    from huggingface_hub import errors

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(huggingface_hub.hf_hub_download(uri.id, file, repo_type=uri.type, revision=revision))
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise UserError(
            f"{where}: Hugging Face does not give {uri.id}/{file} ({type(error).__name__}). Check the name; "
            "a private model needs HF_TOKEN."
        ) from None
    except Exception as error:  # Each of its ways to download has errors of its own.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        raise UserError(
            f"{where}: cannot get {uri.id}/{file} from Hugging Face ({type(error.__cause__ or error).__name__}). Check "
            "the name and the network, and run again. For a machine with no network, run `inferdiff prepare` first."
        ) from None


def fetch(address: str, where: str) -> tuple[str, str]:
    """The local path and the revision."""
    uri = _parsed(address, where)
    file = uri.path_in_repo
    progress(f"getting {address}")
    path = _download(uri, file, pinned(address) or uri.revision, where)
    snapshot = path.parents[len(Path(file).parts) - 1]
    if not pin_path(address).exists():
        write_record(pin_path(address), Pin(model=address, revision=snapshot.name))
    for companion in _companions(path):
        _download(uri, str(Path(file).parent / companion), snapshot.name, where)
    return str(_without_links(path, snapshot)), snapshot.name


def _companions(path: Path) -> list[str]:
    format = formats.format_of(str(path), path.name)
    if format == "onnx":
        from inferdiff.workloads import onnx_file

        return list(onnx_file.external_data(str(path), path.name))
    return [path.stem + formats.WEIGHTS[format]] if format in formats.WEIGHTS else []


def _without_links(path: Path, snapshot: Path) -> Path:
    """The Hub's cache is made of symbolic links, which newer runtimes refuse for external data."""

    def fill(folder: Path) -> None:
        for name in (path.name, *_companions(path)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path.parent / name, folder / name)

    key = digest(snapshot.name, str(path.relative_to(snapshot)))
    return build_once(locations.cache() / "models" / f"hf-{key}", fill, sealed=True) / path.name
