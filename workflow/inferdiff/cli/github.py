"""Keeps one comment on a pull request up to date. The action runs it, as `python -m inferdiff.cli.github SUMMARY`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

from inferdiff.files import digest

_TIMEOUT_S = 30
_READ_ONLY = (401, 403, 404)


def _comments(session: requests.Session, address: str) -> Iterator[dict[str, Any]]:
    page = 1
    while True:
        answer = session.get(address, params={"per_page": 100, "page": page}, timeout=_TIMEOUT_S)
        answer.raise_for_status()
        yield from answer.json()
        if "next" not in answer.links:
            return
        page += 1


def _write(session: requests.Session, summary: str) -> None:
    repository = os.environ["GITHUB_REPOSITORY"]
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{repository}/issues"
    address = f"{issues}/{os.environ['PULL_REQUEST']}/comments"
    marker = f"<!-- inferdiff {digest(os.environ['COMMENT_KEY'], length=8)} -->"
    run = f"{os.environ['GITHUB_SERVER_URL']}/{repository}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    body = {"body": f"{marker}\n{summary}\n[The full report]({run}) is among the run's artifacts.\n"}
    for comment in _comments(session, address):
        # Anyone can start a comment with our marker, and a token may be allowed to edit theirs.
        if comment["body"].startswith(marker) and comment["user"]["type"] == "Bot":
            session.patch(f"{issues}/comments/{comment['id']}", json=body, timeout=_TIMEOUT_S).raise_for_status()
            return
    session.post(address, json=body, timeout=_TIMEOUT_S).raise_for_status()


def main() -> None:
    """The verdict is in the job's result and its summary, so no failure here may change it."""
    with requests.Session() as session:
        session.headers.update(
            {"Authorization": f"Bearer {os.environ['TOKEN']}", "Accept": "application/vnd.github+json"}
        )
        try:
            _write(session, Path(sys.argv[1]).read_text(encoding="utf-8"))
        except requests.RequestException as error:
            if error.response is not None and error.response.status_code in _READ_ONLY:
                print("::notice::The token may not write a comment. The verdict is in the job's summary.")
            else:
                print(f"::warning::The comment could not be written ({type(error).__name__}).")


if __name__ == "__main__":
    main()
