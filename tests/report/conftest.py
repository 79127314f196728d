import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def open_page(browser):
    """Fails the test on a script's error, a dialog, or a request for anything but a page."""
    contexts, trouble = [], []

    def open_(path, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: ".html" in request.url or trouble.append(request.url))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda problem: trouble.append(problem))
        page.goto(path.as_uri())
        return page

    yield open_
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def unfold():
    def open_every_section(page):
        page.evaluate("document.querySelectorAll('details').forEach(section => section.open = true)")
        expect(page.locator(".chart:not(:has(svg))")).to_have_count(0, timeout=60_000)
        return page

    return open_every_section
