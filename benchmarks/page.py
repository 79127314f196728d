"""How long Chromium takes to open a report of 600 models, up to its first charts, beside a report of one."""

import shutil
import tempfile
import time
from pathlib import Path

import setting  # noqa: F401
from playwright.sync_api import sync_playwright

from support.reports import many_regressions

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for count in (1, 600):
        path = Path(scratch, f"{count}.html")
        path.write_text(many_regressions(count).page())
        seconds = []
        for _ in range(5):
            with browser.new_context(viewport={"width": 1366, "height": 650}) as context:
                page, started = context.new_page(), time.monotonic()
                page.goto(path.as_uri())
                page.wait_for_function("() => !document.querySelector('.across .chart:not(:has(svg))')")
                seconds.append(time.monotonic() - started)
        print(f"{count} models, {path.stat().st_size / 1e6:.1f} MB: {min(seconds):.2f} to {max(seconds):.2f} s")
