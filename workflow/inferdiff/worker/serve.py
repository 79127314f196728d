"""A warm worker: imports a framework once, and forks a probe process for each request."""

from __future__ import annotations

import array
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys

from inferdiff.worker import main

_PR_SET_PDEATHSIG = 1
_USED_BY_FORKS = ("inferdiff.worker.tensors", "inferdiff.worker.player", "hashlib", "zipfile", "encodings.cp437")
_PIPES = 3  # commands, answers, and the file for what the framework prints


def _become_probe(commands: int, answers: int, output: int) -> None:
    if os.getsid(0) != os.getpid():
        os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    main.serve(commands, answers)


def warm(control_fd: int, framework: str) -> None:
    control = socket.socket(fileno=control_fd)
    for module in (f"inferdiff.frameworks.{framework}.adapter", *_USED_BY_FORKS):
        importlib.import_module(module)
    gc.freeze()
    sys.stdout.flush()
    control.send(b"ready")
    while True:
        request, attached, _, _ = control.recvmsg(64, socket.CMSG_LEN(_PIPES * array.array("i").itemsize))
        if not request:
            os._exit(0)
        if request != b"fork":
            pid, flags = map(int, request.split())
            ended, status = os.waitpid(pid, flags)
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            control.send(str(code).encode() if ended else b"running")
            continue
        descriptors = array.array("i", attached[0][2])
        pid = os.fork()
        if pid == 0:
            try:
                control.close()
                _become_probe(*descriptors)
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        control.send(str(pid).encode())
