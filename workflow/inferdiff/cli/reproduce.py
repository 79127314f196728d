"""`reproduce`: a folder that shows one finding without inferdiff."""

import argparse

from inferdiff import words
from inferdiff.diagnose.reproducer.build import reproduce as write_reproducer
from inferdiff.probes.process import close_workers


def reproduce(options: argparse.Namespace) -> int:
    try:
        folder, reproducer, newest = write_reproducer(options.finding, options.random_weights)
    finally:
        close_workers()
    for side, printed in zip(reproducer.pair, reproducer.tried.printed, strict=True):
        print(f"{side.name}: {' | '.join(printed.splitlines())}")
    print(newest.sentence)
    what = "only the nodes that show it" if reproducer.shrunk else "the whole model"
    size = words.size(sum(path.stat().st_size for path in folder.iterdir() if path.is_file()))
    has_model = reproducer.check.kind != "import"
    verdict = "reproduces" if reproducer.tried.shows else "does NOT reproduce"
    print(f"{folder}: it {verdict}, with {what if has_model else 'no model'} ({size}). issue.md is the bug report.")
    if has_model and reproducer.random_weights:
        print("Its weights and inputs are random. The graph keeps your operators, names and shapes.")
    elif has_model:
        print("The folder holds weights and inputs of yours. If you may not share them, add --random-weights.")
    return 0 if reproducer.tried.shows else 3
