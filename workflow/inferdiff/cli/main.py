"""The `inferdiff` command."""

import argparse
import importlib
import os
import sys

from inferdiff import __version__, secrets
from inferdiff.errors import exit_on_error
from inferdiff.probes.registry import ASPECTS
from inferdiff.system import OS, machine

_EXIT_CODES = (
    "Exit codes: 0 no regression; 1 a regression; 2 bad input or a tool error; 3 inconclusive or not measured."
)
_MODULES = {"prepare": "run"}
_PASS_FLAGS_ON = ("run", "pr", "prepare", "hunt")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="inferdiff",
        description="What does a new release of your runtime do to your model?",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"inferdiff {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, purpose: str, model: bool = False, config: bool = False, directory: bool = True
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if directory:
            command.add_argument("--directory", "-d", help="the working directory; by default, the current one")
        if model:
            command.add_argument(
                "model",
                metavar="MODEL",
                help="a file, hf://owner/repo/path, a built-in model, FILE.py:FUNCTION or FILE.py",
            )
            command.add_argument(
                "--with",
                action="append",
                default=[],
                dest="packages",
                metavar="REQUIREMENT",
                help="a package that it needs",
            )
            command.add_argument(
                "--with-requirements", action="append", default=[], metavar="FILE", help="a requirements or lock file"
            )
            command.add_argument("--concurrency", metavar="N", help="also measure throughput, with so many callers")
            command.add_argument("--weights", metavar="FILE", help="the second file of Darknet, IR or Caffe")
            command.add_argument(
                "--shape", action="append", default=[], metavar="[NAME=]1,3,224,224", help="an input's shape"
            )
            command.add_argument(
                "--input",
                action="append",
                default=[],
                metavar="[NAME=]FILE",
                help="a .npy, an .npz or an image",
            )
            command.add_argument("--target", action="append", help="cpu (the default), cuda, cuda_fp16 or auto")
            command.add_argument(
                "--threads", metavar="N", help="per inference; by default 1. `compare` also takes a list, such as 1,4"
            )
            command.add_argument(
                "--samples",
                action="append",
                metavar="PATH",
                help="a folder, a glob or a file; each file is one inference",
            )
            command.add_argument("--seed", metavar="N", help="for generated inputs and random operators; by default 0")
            command.add_argument("--probes", metavar="outputs,latency", help="what to measure; by default, all")
            command.add_argument("--budget", metavar="SECONDS", help="the longest that it is timed; by default 60")
            command.add_argument(
                "--config", "-C", nargs="+", action="extend", metavar="KEY=VALUE", help="any other key of the config"
            )
        if config:
            command.add_argument(
                "--configfile",
                "--configfiles",
                nargs="+",
                action="extend",
                metavar="FILE",
                help="by default, config.yaml",
            )
            command.add_argument(
                "--config", "-C", nargs="+", action="extend", metavar="KEY=VALUE", help="laid over the files"
            )
        return command

    compare = add("compare", "Compare versions on one model, with no config file.", model=True)
    compare.add_argument(
        "versions",
        nargs="+",
        metavar="FRAMEWORK==VERSION",
        help="oldest first; VERSION may be `latest`, or the path of a Python or of a requirements or lock file",
    )
    bisect = add("bisect", "Find the release that brought a regression.", model=True)
    for name in ("framework", "good", "bad"):
        bisect.add_argument(name, metavar=name.upper())
    bisect.add_argument(
        "--aspect", required=True, choices=list(ASPECTS), type=lambda word: word.lower().replace("-", "_")
    )
    reproduce = add("reproduce", "Write a reproducer for a finding of the last report.")
    reproduce.add_argument("finding", metavar="FINDING_ID")
    reproduce.add_argument("--random-weights", action="store_true", help="hold none of your weights or inputs")
    accept = add("accept", "Add a regression of the last report to the config's `accept`, up to today's size.")
    accept.add_argument("finding", metavar="FINDING_ID")
    accept.add_argument("--reason", required=True, metavar="TEXT", help="why it is acceptable")
    accept.add_argument("--configfile", action="append", metavar="FILE", help="by default, the last run's")
    add("init", "Write a commented config, for the models and the lock in a folder.", directory=False).add_argument(
        "folder", nargs="?", default="."
    )
    add("run", "Run a config. Unknown flags go to Snakemake.", config=True).add_argument(
        "--update", action="store_true", help="solve the locks anew first, so that `latest` moves on"
    )
    add("pr", "Compare the working tree with its base: packages, code and models.", config=True).add_argument(
        "--base", metavar="REF", help="by default, the pull request's target or the main branch"
    )
    add("history", "Show each aspect over the runs so far, and the steps in it.").add_argument(
        "--json", action="store_true", help="print the runs and the steps as JSON"
    )
    add("merge", "Make one report and one exit code from the runs of several machines.").add_argument(
        "folders",
        nargs="+",
        metavar="FOLDER",
        help="a machine's reports/, or a copy of it that is named for the machine",
    )
    prepare = add(
        "prepare",
        "Get all environments and models, and measure nothing. Unknown flags go to Snakemake.",
        config=True,
    )
    prepare.add_argument("--update", action="store_true", help="solve the locks anew")
    add("check", "Turn the last report's findings into an exit code.", config=True)
    add("doctor", "Say what this machine can measure, and what it lacks.", directory=False).add_argument(
        "--gpu", "--card", action="store_true", help="test our GPU measurements on the GPU in this machine"
    )
    hunt = add("hunt", "Look for regressions with generated models. Unknown flags go to Snakemake.")
    hunt.add_argument("versions", nargs="+", metavar="FRAMEWORK==VERSION", help="oldest first")
    hunt.add_argument("--budget", metavar="SECONDS", help="how long it searches; by default 120")
    hunt.add_argument("--seed", metavar="N", help="chooses the generated models; by default 0")
    hunt.add_argument("--operators", action="append", metavar="Conv,Gemm", help="by default, all of ONNX's")
    hunt.add_argument("--target", action="append", help="cpu (the default), cuda, cuda_fp16 or auto")
    hunt.add_argument("--config", "-C", nargs="+", action="extend", metavar="KEY=VALUE", help="any other key")
    clean = add("clean", "Show the cache's size, and free it.")
    clean.add_argument("--yes", "-y", action="store_true", help="don't ask")
    clean.add_argument("--results", action="store_true", help="remove the results that the last report does not use")
    return parser


def _enter_directory(options: argparse.Namespace, rest: list[str]) -> None:
    """As in Snakemake, the files that flags name are found from where the command was typed."""
    if getattr(options, "directory", None):
        if getattr(options, "configfile", None):
            options.configfile = [os.path.abspath(name) for name in options.configfile]
        if options.command == "merge":
            options.folders = [os.path.abspath(name) for name in options.folders]
        for at, word in enumerate(rest):
            if at and rest[at - 1] == "--profile" and os.path.isdir(word):
                rest[at] = os.path.abspath(word)
        os.makedirs(options.directory, exist_ok=True)
        os.chdir(options.directory)


def _dispatch(options: argparse.Namespace, rest: list[str]) -> int:
    """Imports only the command's own module, which has a function of the command's name."""
    module = importlib.import_module(f"inferdiff.cli.{_MODULES.get(options.command, options.command)}")
    arguments = (options, rest) if options.command in _PASS_FLAGS_ON else (options,)
    return int(getattr(module, options.command)(*arguments))


def main() -> int:
    parser = _parser()
    options, rest = parser.parse_known_args()
    if options.command == "compare" and not any(word.startswith("-") for word in rest):
        options.versions += rest  # versions on both sides of a flag
    elif rest and options.command not in _PASS_FLAGS_ON:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        with exit_on_error():
            OS.set_up()
            machine.check_scratch()
            _enter_directory(options, rest)
            return _dispatch(options, rest)
    except Exception:  # Python's own exit code for this is 1, which would claim a regression
        import traceback

        sys.stderr.write(secrets.scrub(traceback.format_exc()))
        return 2
