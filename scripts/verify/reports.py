"""Holds reports and case files against their schemas, and loads the HTML page in Chromium."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft7Validator

from scripts.verify.harness import Tally, argument_parser, workspace

ROOT = Path(__file__).parents[2]
CAUSES = ROOT / "tests/data/causes.cases.yaml"
HOSTILE_NAME = "<script>document.body.remove()</script><img src=x>&amp;'\"-->"
CHROMIUM = [
    "chromium",
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Page(HTMLParser):
    """The elements, attributes and text of a page."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.text += data


def faults(schema: Path, document: Any) -> list[str]:
    rules = json.loads(schema.read_text())
    Draft7Validator.check_schema(rules)
    return [
        f"{error.json_path}: {error.message[:200]}"
        for error in Draft7Validator(rules).iter_errors(document)
    ]


def verify(tally: Tally, schema: Path, name: str, document: Any) -> None:
    found = faults(schema, document)
    tally.record(schema.name, not found, f"{name}: {'; '.join(found[:3])}")
    tally.record(schema.name, bool(faults(schema, {"misspelt": 1})), "accepts anything")


def write_reports(convcheck: Path, folder: Path) -> None:
    """Checks cases of every verdict, and leaves report.* in the folder."""
    flipped = yaml.safe_load(CAUSES.read_text())["cases"][0]
    not_finite = {**flipped["y"], "data": [float("nan")] * len(flipped["y"]["data"])}
    cases = [
        {**flipped, "name": HOSTILE_NAME},
        {**flipped, "name": "not finite", "y": not_finite},
        {**flipped, "name": "invalid", "attributes": {"group": 0}},
    ]
    (folder / "odd.cases.yaml").write_text(yaml.safe_dump({"cases": cases}))
    (folder / "empty.onnx").touch()
    reports = [f"--report={folder}/report.{ending}" for ending in ("json", "sarif", "xml", "html")]
    paths = [folder, CAUSES, ROOT / "testcases"]
    subprocess.run([convcheck, "--blind-spots", *reports, *paths], stdout=subprocess.DEVNULL)


def verify_page(tally: Tally, folder: Path) -> None:
    command = [*CHROMIUM, f"--user-data-dir={folder}/profile", "--dump-dom"]
    loaded = subprocess.run(
        [*command, (folder / "report.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    page = Page(loaded.stdout)
    summary = json.loads((folder / "report.json").read_text())["summary"]
    tally.record("page", HOSTILE_NAME in page.text, f"a name is not shown: {loaded.stderr[-300:]}")
    tally.record("page", not {"script", "img"} & set(page.tags), "a name became markup")
    tally.record("page", not {"src", "href"} & page.attributes, "it refers to another file")
    tally.record("page", page.tags.count("h3") >= summary["fail"] > 0, "a failure is missing")
    tally.record("page", page.tags.count("figure") >= 2 * summary["fail"], "pictures are missing")
    tally.record("page", "CONSOLE" not in loaded.stderr, "the browser complains")


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--sarif-schema", type=Path, help="OASIS's SARIF 2.1.0 schema")
    parser.add_argument("--junit-schema", type=Path, help="an XSD for JUnit reports")
    arguments = parser.parse_args()
    schemas, tally = ROOT / "schemas", Tally()

    for path in [CAUSES, *sorted(ROOT.glob("testcases/*.cases.yaml"))]:
        verify(tally, schemas / "cases.schema.json", path.name, yaml.safe_load(path.read_text()))
    shown = re.findall(r"```yaml\n(# \.convcheck.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    verify(tally, schemas / "config.schema.json", "docs/ci.md", yaml.safe_load(shown[0]))

    with workspace(None) as folder:
        write_reports(arguments.convcheck, folder)
        for ending, schema in [
            ("json", schemas / "report.schema.json"),
            ("sarif", arguments.sarif_schema),
        ]:
            if schema:
                verify(tally, schema, ending, json.loads((folder / f"report.{ending}").read_text()))
        if arguments.junit_schema:
            lint = ["xmllint", "--noout", "--schema", arguments.junit_schema, folder / "report.xml"]
            tally.record("JUnit", subprocess.run(lint).returncode == 0, "see xmllint's message")
        verify_page(tally, folder)
    return 0 if tally.report("reports") else 1


if __name__ == "__main__":
    sys.exit(main())
