"""Follows each link of the Markdown files that it is given to a file and an anchor. Fetches nothing.

Usage: links.py INDEX PAGE... Every page in the folder of INDEX, at any depth, must be linked from it.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token


@cache
def blocks(page: Path) -> list[Token]:
    return list(MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8-sig")))


def spans(page: Path) -> list[Token]:
    return [span for block in blocks(page) for span in block.children or []]


def links(page: Path) -> Iterator[SplitResult]:
    """Those that stay in the checkout."""
    for span in spans(page):
        if span.type in ("link_open", "image"):
            link = urlsplit(str(span.attrs.get("href", span.attrs.get("src"))))
            if not link.scheme:
                yield link


def file_of(link: SplitResult, page: Path) -> Path:
    return (page.parent / unquote(link.path) if link.path else page).resolve()


@cache
def anchors(file: Path) -> set[str]:
    if file.suffix == ".html":
        return set(re.findall(r'\bid="([^"]+)"', file.read_text(encoding="utf-8")))
    if file.suffix != ".md":
        return set()
    # As GitHub names them.
    titles = (
        "".join(span.content for span in title.children or [])
        for opening, title in zip(blocks(file), blocks(file)[1:], strict=False)
        if opening.type == "heading_open"
    )
    names = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{repeat}" if repeat else name for name, count in names.items() for repeat in range(count)}


def problems(page: Path) -> Iterator[str]:
    for link in links(page):
        file = file_of(link, page)
        if not file.exists():
            yield f"no such file: {link.geturl()}"
        elif link.fragment and unquote(link.fragment) not in anchors(file):
            yield f"no such anchor: {link.geturl()}"
    # A link without a definition is shown as text, with its brackets.
    for before, code, after in zip(spans(page), spans(page)[1:], spans(page)[2:], strict=False):
        if code.type == "code_inline" and before.content.endswith("[") and after.content.startswith("]"):
            yield f"no definition: [`{code.content}`]"


def main(index: Path, *pages: Path) -> int:
    found = [f"{page}: {problem}" for page in pages for problem in problems(page)]
    indexed = {index.resolve()} | {file_of(link, index) for link in links(index)}
    found += [f"{page}: not in {index}" for page in index.parent.rglob("*.md") if page.resolve() not in indexed]
    print("\n".join(found) or f"{sum(1 for page in pages for _ in links(page))} links in {len(pages)} pages hold.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
