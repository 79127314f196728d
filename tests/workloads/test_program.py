"""What a program's entry in the config comes to, before anything runs."""

import re

import pytest

from inferdiff.errors import UserError
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from inferdiff.workloads import program_samples
from inferdiff.workloads.describe import describe_all

RECORDS = [{"id": "1", "query": "red, blue"}, {"id": "2", "query": "café"}]


def described(**entry):
    return describe_all(load_config(Sources([], {"models": {"m": entry}})), True)["m"]


def values(here, name, content):
    (here / name).write_bytes(content)
    return [sample.value for sample in program_samples.read([name], "samples")]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"path": "gone.py:f"}, "gone.py: no such file"),
        ({"path": "app.py:top"}, "app.py has no function `top`. Did you mean `top5`?"),
        ({"path": "app.py:"}, "app.py has no function ``"),
        ({"path": "app.py", "samples": "app.py"}, "a script gets none"),
        ({"path": "app.py:top5", "samples": "*.txt"}, "*.txt matches no file"),
        ({"path": "app.py:top5", "batches": ["2"]}, "batches: is for a model's file"),
    ],
)
def test_a_mistake_is_named(here, entry, said):
    (here / "app.py").write_text("def top5(query): ...")
    with pytest.raises(UserError, match=re.escape(said)):
        described(**entry)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_inline_metadata_names_packages_and_pythons(here, newline):
    lines = ["# /// script", '# requires-python = ">=3.11"', "# dependencies = [", '#   "six",', "# ]", "# ///", ""]
    (here / "check.py").write_bytes(newline.join(lines).encode())
    model = described(path="check.py")
    assert (model.requirements, model.requires_python) == (["six"], ">=3.11")


@pytest.mark.parametrize(
    "content",
    [
        'id,query\n1,"red, blue"\n2,café\n'.encode(),
        "id;query\r\n1;red, blue\r\n;\r\n2;café\r\n".encode("utf-8-sig"),
        "id\tquery\t\n1\tred, blue\t\n2\tcafé\t\n".encode("utf-16"),
        "sep=;\nid ; query\n\n1 ; red, blue\n2 ; café".encode(),
    ],
)
def test_a_table_is_read_however_it_was_saved(here, content):
    assert values(here, "Queries.CSV", content) == RECORDS


def test_lines_and_json_records_are_samples_and_other_files_are_paths(here):
    assert values(here, "a.txt", "one\r\n\r\ncafé \r\n".encode("utf-8-sig")) == ["one", "café"]
    assert values(here, "a.jsonl", b'{"a": [1]}\n\n"b"\n') == [{"a": [1]}, "b"]
    assert values(here, "a.wav", b"RIFF") == ["a.wav"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", b"query\nred\nid,red,blue\n", "line 3 has more cells"),
        ("a.csv", b"id,id\n1,2\n", "names a column twice"),
        ("a.csv", b"id,query\n", "holds no sample"),
        ("a.jsonl", b'{"a": 1}\n{\n', "line 2 is not JSON"),
        ("a.npy", b"text", "a.npy"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(here, name, content, said):
    with pytest.raises(UserError, match=said):
        values(here, name, content)
