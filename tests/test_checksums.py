import os

import pytest

from inferdiff import checksums
from inferdiff.cache import build_once


@pytest.mark.parametrize("damage", [b"whol", b"WHOLE", None], ids=["truncated", "changed", "deleted"])
def test_a_sealed_folder_is_built_again_after_damage(tmp_path, damage):
    def build():
        return build_once(tmp_path / "model", lambda folder: (folder / "file").write_bytes(b"whole"), sealed=True)

    file = build() / "file"
    file.unlink() if damage is None else file.write_bytes(damage)
    if damage:
        os.utime(file, (1, 1))
    assert (build() / "file").read_bytes() == b"whole"


def test_a_copy_with_new_time_stamps_is_not_damaged(tmp_path):
    (tmp_path / "file").write_bytes(b"whole")
    checksums.seal(tmp_path)
    os.utime(tmp_path / "file", (1, 1))
    assert not checksums.is_damaged(tmp_path)
