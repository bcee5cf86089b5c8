import shutil

import pytest

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    sync_api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    sync_api.expect.set_options(timeout=30_000)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def open_page(browser, server):
    contexts, trouble = [], []

    def opened(**settings):
        contexts.append(browser.new_context(base_url=server.url, **settings))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url.startswith(f"{server.url}/") or trouble.append(sent.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(server.login_link("approver", "ada"))
        page.trouble = trouble
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not trouble
