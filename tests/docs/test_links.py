import posixpath
import re
from urllib.parse import unquote, urlsplit

import pytest
from docs.manual import PAGES, ROOT, anchors, code_spans, links


def targets(page):
    """The file and the anchor of each relative link."""
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            path = posixpath.join(posixpath.dirname(page), unquote(link.path)) if link.path else page
            yield posixpath.normpath(path), unquote(link.fragment)


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    named = [span for span in code_spans(page) if re.fullmatch(r"(benchmarks|examples|fuzz|src|tests)/[\w./-]*", span)]
    broken = [path for path in (*named, *dict(targets(page))) if not (ROOT / path).exists()]
    broken += [f"{path}#{at}" for path, at in targets(page) if at and path in PAGES and at not in anchors(path)]
    assert not broken


def test_the_index_lists_every_page():
    listed = {"docs/README.md", *dict(targets("docs/README.md"))}
    assert not [page for page in PAGES if page.startswith("docs/") and page not in listed]


@pytest.mark.parametrize("readme", [page for page in PAGES if page.startswith("README")])
def test_every_page_is_reachable(readme):
    reached = [readme]
    for page in reached:
        reached += [path for path in dict(targets(page)) if path in PAGES and path not in reached]
    assert not set(PAGES) - set(reached)


def test_the_manual_can_be_read_in_a_sitting():
    words = [len((ROOT / page).read_text(encoding="utf-8").split()) for page in PAGES if page.startswith("docs/")]
    assert len(words) <= 38
    assert sum(words) <= 36_000


def test_the_chinese_readme_is_in_step():
    def skeleton(page):
        prose = re.sub(r"(?s)```.*?```", "", (ROOT / page).read_text(encoding="utf-8"))
        figures = re.findall(r"\d+(?:[.,]\d+)*%?", prose)
        linked = {link for link in links(page) if not link.startswith("README")}
        return len(anchors(page)), prose.count("\n|"), sorted(figures), linked, sorted(code_spans(page))

    assert skeleton("README.zh-CN.md") == skeleton("README.md")
