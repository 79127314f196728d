"""A program is measured again when something that it uses has changed, and only then."""

import pytest

from support import networks

APP = """
    import os

    import numpy
    import onnxruntime

    import helper

    session = onnxruntime.InferenceSession("results/m.onnx")

    def answer(line):
        if line == "rare":
            import late
        with open("app.log", "a") as log:
            print(line, file=log)
        return session.run(None, {"x": numpy.full((1, 16), helper.VALUE + os.path.exists("flag"), "f")})
"""


@pytest.mark.linux_figures
def test_only_an_edit_to_what_the_program_uses_measures_it_again(work):
    files = {"app.py": APP, "helper.py": "VALUE = 1", "late.py": "", "lines.txt": "usual\nrare", "README.md": "Hello."}
    work.write(
        files | {"results/m.onnx": networks.tiny(), "script.py": "import onnxruntime", "unused.py": ""}
    ).configure(
        frameworks={"onnxruntime": ["1.19"]},
        models={"f": {"path": "app.py:answer", "samples": "lines.txt"}, "s": "script.py"},
        probes=["outputs"],
    )
    measured = ["outputs of f on onnxruntime 1.19, cpu"]
    assert work.snakemake().ran == [*measured, "outputs of s on onnxruntime 1.19, cpu"]
    unused = {"README.md": "Changed.", "unused.py": "x = 1", "NOTES.md": "New.", "helper.py": "VALUE = 1"}
    assert work.write(unused).snakemake().ran == []
    for edit in (
        {"helper.py": "VALUE = 2"},
        {"late.py": "x = 1"},
        {"results/m.onnx": networks.tiny(scale=3)},
        {"flag": ""},
    ):
        assert work.write(edit).snakemake().ran[:1] == measured, edit
    assert work.snakemake().ran == []
