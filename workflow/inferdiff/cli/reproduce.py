"""`reproduce`: a folder that shows one finding without inferdiff."""

import argparse

from inferdiff.explain import reproducer


def reproduce(options: argparse.Namespace) -> int:
    return reproducer.reproduce(options.finding)
