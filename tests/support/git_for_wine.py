"""What `git.exe` runs under Wine, where there is no Git for Windows. It has this machine's real git do the work."""

import json
import os
import sys
from urllib.request import ProxyHandler, build_opener


def main():
    variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_")}
    request = json.dumps([sys.argv[1:], os.getcwd(), variables]).encode()
    code, printed, errors = json.load(build_opener(ProxyHandler({})).open(os.environ["CONDA_CHANNEL_ALIAS"], request))
    sys.stdout.buffer.write(printed.encode())
    sys.stderr.buffer.write(errors.encode())
    return code
