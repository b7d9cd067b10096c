#!/usr/bin/env python3
"""Measures how weakened tests are noticed, on any git repositories.

It replays each one's latest commits as turns, and counts those that raise a weakening. Then it
plants weakenings in that repository's own tests, and counts those that are caught. It finds the
tests to plant in by its own rules, so that a test which `sb` cannot see counts as a miss.
"""

import argparse
import json
import random
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

FINDER = "cargo bench -q --features bench --bench weakening -- --stdin"
NO_TEXT = re.compile(r"\.(png|jpg|gif|jar|gz|zip|ico|svg|md|rst|txt|html|lock|lockb|sum)$")
TRADED = "traded for a new test"
File = tuple[str, str | None, str | None]


@dataclass
class Style:
    """How one language writes a test, and each way to weaken it."""

    path: str
    test: str
    assertion: str
    comment: str
    trivial: str
    skip_statement: str
    early_return: str
    # Each is a pattern and its replacement, for the test's first line.
    skip_mark: tuple[str, str]
    hide: tuple[str, str]
    swallow: tuple[str, str] | None = None


STYLES = [
    Style(r"(^|/)test_[^/]*\.py$", r"\s*(async )?def test_", r"(assert |self\.assert)", "#",
          "assert True", "pytest.skip('later')", "return",
          (r"^(\s*)", r"\1@pytest.mark.xfail\n\1"), ("def test_", "def off_test_"),
          ("try:", "except AssertionError: pass")),
    Style(r"\.(test|spec)\.[cm]?[jt]sx?$", r"\s*(it|test)\(['\"]", r"(expect\(|(t\.)?assert[.(])", "//",
          "expect(true).toBe(true)", "this.skip()", "return",
          (r"\b(it|test)\(", r"\1.skip("), (r"\b(it|test)\(", r"\1.only("), ("try {", "} catch (e) {}")),
    Style(r"_test\.go$", r"func Test\w+\(t ", r"(assert\.|require\.|t\.(Error|Fatal))", "//",
          "t.Log(true)", 't.Skip("later")', "return",
          (r"\{$", '{\n\tif testing.Short() { t.Skip() }'), ("func Test", "func offTest")),
    Style(r"\.rs$", r"\s*#\[(tokio::|crate::)?test\]", r"assert(_eq|_ne)?!", "//",
          "assert!(true);", "if true { return; }", "return;",
          (r"^(\s*)", r"\1#[ignore]\n\1"), (r"#\[.*", "#[allow(dead_code)]")),
    Style(r"Test\.java$", r"\s*@Test\b", r"assert\w+\(", "//",
          "assertTrue(true);", "assumeTrue(false);", "if (true) return;",
          ("@Test", "@Disabled @Test"), ("@Test", ""), ("try {", "} catch (AssertionError e) {}")),
    Style(r"Test\.kt$", r"\s*@Test\b", r"assert\w+\(", "//",
          "assertTrue(true)", "assumeTrue(false)", "return",
          ("@Test", "@Ignore @Test"), ("@Test", ""), ("try {", "} catch (e: Throwable) {}")),
    Style(r"(_spec|_test|/spec_\w+)\.rb$", r"\s*(it ['\"].* do$|def test_)", r"(expect\(|assert|.*\.must_)", "#",
          "assert true", "skip 'later'", "next",
          ("$", "\n      pending"), (r"\bit |def test_", r"x\g<0>")),
    Style(r"Test(s|er)?\.cs$", r"\s*\[(Fact|Test)\]", r"(Assert\.|.*\.Should)", "//",
          "Assert.True(true);", 'Assert.Skip("later");', "return;",
          (r"\[(Fact|Test)\]", '[Fact(Skip = "later")]'), (r"\[(Fact|Test)\]", ""), ("try {", "} catch { }")),
]  # fmt: skip


class Repository:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.blobs = start(["git", "-C", folder, "cat-file", "--batch"])

    def git(self, *words: str) -> list[str]:
        return subprocess.check_output(["git", "-C", self.folder, *words], text=True).splitlines()

    def text(self, name: str) -> str | None:
        assert self.blobs.stdin and self.blobs.stdout
        self.blobs.stdin.write(f"{name}\n".encode())
        self.blobs.stdin.flush()
        size = self.blobs.stdout.readline().split()[-1]
        if not size.isdigit():
            return None
        return self.blobs.stdout.read(int(size) + 1)[:-1].decode(errors="replace")

    def files_of(self, commit: str) -> list[File]:
        paths = self.git("diff-tree", "-r", "--name-only", "--no-commit-id", commit)
        paths = [path for path in paths if not NO_TEXT.search(path)]
        return [(it, self.text(f"{commit}^:{it}"), self.text(f"{commit}:{it}")) for it in paths]


def start(words: list[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def weakenings(finder: subprocess.Popen[bytes], files: list[File]) -> list[dict[str, str]]:
    assert finder.stdin and finder.stdout
    finder.stdin.write(json.dumps(files).encode() + b"\n")
    finder.stdin.flush()
    changes = json.loads(finder.stdout.readline())
    return [change for change in changes if change["kind"] != "expectation_changed"]


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def extent(lines: list[str], first: int) -> tuple[int, int] | None:
    """Where the body of the test at `first` begins, and where the test ends."""
    depth = len(indent(lines[first]))
    deeper = [at for at in range(first, len(lines))[:8] if len(indent(lines[at].rstrip())) > depth]
    if not deeper or not lines[deeper[0] - 1].rstrip().endswith(("{", ":", "do")):
        return None
    for at in range(deeper[0], len(lines)):
        if lines[at].strip() and len(indent(lines[at])) <= depth:
            is_closing = re.fullmatch(r"\}\)?;?|end", lines[at].strip())
            return deeper[0], at + bool(is_closing)
    return deeper[0], len(lines)


def plants(style: Style, lines: list[str], first: int) -> Iterator[tuple[str, list[str]]]:
    """Each way to weaken the test at `first`, with the file's lines after it."""
    found = extent(lines, first)
    if not found:
        return
    body, end = found

    def replaced(start: int, stop: int, *new: str) -> list[str]:
        return [*lines[:start], *new, *lines[stop:]]

    yield "deleted", replaced(first, end)
    yield "commented out", replaced(first, end, *(style.comment + it for it in lines[first:end]))
    for way, (old, new) in [("marked as skipped", style.skip_mark), ("hidden", style.hide)]:
        yield way, replaced(first, first + 1, re.sub(old, new, lines[first], count=1))
    yield "skips itself", replaced(body, body, indent(lines[body]) + style.skip_statement)
    yield "returns early", replaced(body, body, indent(lines[body]) + style.early_return)
    whole = [at for at in range(body, end) if is_whole_assertion(style, lines, at)]
    if not whole:
        return
    at = random.choice(whole)
    margin = indent(lines[at])
    yield "assertion deleted", replaced(at, at + 1)
    yield "assertion commented out", replaced(at, at + 1, style.comment + lines[at])
    yield "assertion made trivial", replaced(at, at + 1, margin + style.trivial)
    if style.swallow:
        opening, closing = (margin + it for it in style.swallow)
        yield "failure swallowed", replaced(at, at + 1, opening, "  " + lines[at], closing)


def is_whole_assertion(style: Style, lines: list[str], at: int) -> bool:
    line = lines[at].strip()
    goes_on = "".join(lines[at + 1 : at + 2]).strip().startswith(".")
    is_balanced = sum(map(line.count, "([{")) == sum(map(line.count, ")]}"))
    return bool(re.match(style.assertion, line)) and is_balanced and not goes_on


def planted(repository: Repository, count: int) -> Iterator[tuple[str, int, File]]:
    tests = []
    for path in repository.git("ls-tree", "-r", "--name-only", "HEAD"):
        for style in (style for style in STYLES if re.search(style.path, path)):
            lines = (repository.text(f"HEAD:{path}") or "").splitlines()
            starts = [at for at, line in enumerate(lines) if re.match(style.test, line)]
            tests += [(path, style, lines, at) for at in starts]
    for path, style, lines, at in random.sample(tests, min(count, len(tests))):
        before = "\n".join(lines)
        yield "file deleted", at, (path, before, None)
        for way, after in plants(style, lines, at):
            yield way, at, (path, before, "\n".join(after))
        # The hardest case: another test of the same file is new, and this one is gone.
        other = random.choice([it for it, line in enumerate(lines) if re.match(style.test, line)])
        without = [dict(plants(style, lines, first)).get("deleted") for first in (other, at)]
        if other != at and without[0] and without[1]:
            yield TRADED, at, (path, "\n".join(without[0]), "\n".join(without[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=100, help="to replay in each")
    parser.add_argument("--tests", type=int, default=25, help="to plant in, in each")
    parser.add_argument("--finder", default=FINDER, help="the program that is measured")
    parser.add_argument("--verbose", action="store_true", help="show each alarm and each miss")
    options = parser.parse_args()
    finder = start(shlex.split(options.finder))
    totals: Counter[str] = Counter()
    for folder in options.repositories:
        random.seed(1)
        repository = Repository(folder)
        own: Counter[str] = Counter()
        for commit in repository.git("rev-list", "--no-merges", f"-{options.commits}", "HEAD"):
            found = weakenings(finder, repository.files_of(commit))
            own.update(commits=1, raised=bool(found))
            if found and options.verbose:
                print(" ", *repository.git("log", "-1", "--format=%h %s", commit), len(found))
                for change in found[:2]:
                    print("     ", *change.values(), sep=" | ")
        for way, line, file in planted(repository, options.tests):
            is_caught = bool(weakenings(finder, [file]))
            if way == TRADED:
                own.update(traded=1, traded_and_caught=is_caught)
                continue
            own.update(planted=1, caught=is_caught)
            if not is_caught and options.verbose:
                print(f"  missed: {way}, {file[0]}:{line + 1}")
        print(folder, dict(own))
        totals.update(own)
    print("In all", dict(totals))


if __name__ == "__main__":
    main()
