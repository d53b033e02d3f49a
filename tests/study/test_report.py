"""The report: what it shows, and how it behaves in real browsers."""

import html
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import toy
from attrs import evolve
from browsers import DESKTOP, PHONE
from studies import no_figures, records, run, write_study  # noqa: F401

from sctg.core import Document, InputError, write_documents
from sctg.study.folder import RunFolder
from sctg.study.report import write_report
from sctg.study.side_by_side import line_up

HEADLINE = "</script><img src=x onerror=\"document.title='hacked'\"> =1+1"
LONG_NAME = "<b>naive</b>, under_a_name_that_is_much_too_long_for_the_screen_of_any_phone $x$ 東京"
PIPELINES = {
    LONG_NAME: {"generator": {"use": "naive", "max_tokens": 4}},
    "dpc": {"generator": "dpc", "grid": {"structure.awareness": ["local", "full"]}},
    "human": {"generator": "reference"},
    "theirs": {"documents": "theirs.jsonl"},
}
VISIBLE = "return [...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility()).length"


@pytest.fixture(scope="module")
def finished(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    metrics = ["label-accuracy", {"use": "perplexity", "model": None}]
    spec = write_study(folder, world, PIPELINES, metrics, batch_size=10)
    first, *others = (evolve(item, labels=["Past", "Future"], sentences=item.texts[:2]) for item in toy.corpus(10, 8))
    write_documents(folder / "prompts.jsonl", [evolve(first, headline=HEADLINE), *others])
    theirs = [evolve(item, labels=(), sentences=item.texts[:1]) for item in (first, *others)]
    write_documents(folder / "theirs.jsonl", theirs)
    run(spec, folder / "run")
    return folder / "run"


def text_of(out):
    page = (out / "report.html").read_text("utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def test_the_report_explains_its_figures_and_how_to_repeat_them(finished):
    text = text_of(finished)
    for part in (
        "has the best label-accuracy",
        "Metrics (10 prompts)",
        "gives their planned label. Higher is better.",
        f"compare {finished.parent / 'study.json'} --out {finished}",
        "Seeds 0 Versions Python 3.",
        "judge.safetensors",
        "seconds a document",
    ):
        assert part in text
    assert re.search(r"Accuracy per label \(10 prompts\) pipeline (Past Future|Future Past) .*?\(\d+/10\)", text)


def test_charts_have_no_row_for_a_label_never_planned_and_no_blank_band(finished, monkeypatch):
    from matplotlib.axes import Axes

    from sctg.study.figures import draw

    heights = []
    monkeypatch.setattr(Axes, "stackplot", lambda _, x, shares, **style: heights.extend(shares.sum(0)))
    results = RunFolder(finished).results()
    charts = {chart.stem: chart for chart in draw(results | {"pipelines": results["pipelines"][:1]})}
    assert heights == pytest.approx([1] * (6 + 3))  # edges of the corpus's five bands, and of two sentences'
    (confusion,) = charts["confusion"].panels
    assert [confusion.svg.count(f">{label}<") for label in ("Past", "Opinion")] == [2, 1]  # a column, but no row
    for file in (finished / "figures").iterdir():
        assert ElementTree.parse(file).getroot().tag.endswith("svg")


@pytest.mark.usefixtures("no_figures")
def test_a_failed_document_is_not_replaced_by_another_seeds(world, tmp_path):
    pipelines = {"naive": {"generator": "naive"}, "flaky": {"generator": "flaky"}}
    spec = write_study(tmp_path, world, pipelines, ["sentence-length"], seeds=[0, 1], limit=1)
    (tmp_path / "outside.py").write_text(
        "from attrs import frozen\n"
        "from sctg.core import Generator, Sentence\n"
        "@frozen\n"
        "class Flaky(Generator):\n"
        "    def generate_sentence(self, batch):\n"
        "        return [Sentence(row, f'Seed {1 // row.seed} wrote this.') for row in batch.rows]\n"
    )
    flaky = run(spec, tmp_path / "run")["pipelines"][1]
    text = text_of(tmp_path / "run")
    assert ("Seed 1 wrote" in text, "flaky This document failed." in text) == (False, True)
    _, partner, _ = (record["metrics"]["sentence-length"]["value"] for record in records(tmp_path / "run"))
    assert flaky["metrics"]["sentence-length"]["difference"]["value"] == pytest.approx(4 - partner)


@pytest.mark.usefixtures("no_figures")
def test_drafts_from_facts_show_their_sources_and_gaps(world, make_chat, tmp_path):
    facts = ["The bank closed the plan in Oslo last year.", "The court closed the bridge in Lima last year."]
    drafting = make_chat(generator={"use": "naive", "max_tokens": 6, "retries": 0}).filled_spec | {
        "metrics": ["sentence-length"]
    }
    spec = write_study(tmp_path, world, {"a": drafting})
    prompts = [
        Document("Oslo", ["Past"], id=1, facts=facts),
        Document("Lima", ["Past", "Future"], id=2, facts=facts[:1]),
    ]
    write_documents(tmp_path / "prompts.jsonl", prompts)
    (found,) = run(spec, tmp_path / "run")["pipelines"]
    assert found["sentences"] == {"planned": 3, "written": 2, "missing": 0, "surplus": 0}
    text = text_of(tmp_path / "run")
    assert all(part in text for part in (*facts, "(fact 1)", "Facts left unused a The", "A gap: no fact fits"))
    with pytest.raises(InputError, match=r"pipeline 'b': .* it has facts, and the layout 'plain'"):
        run(write_study(tmp_path, world, {"a": drafting, "b": {"generator": "naive"}}), tmp_path / "run")


def test_cut_and_flawed_sentences_are_flagged():
    record = {"id": 1, "headline": "H", "labels": ["A", "A"], "sentences": ["One", "Two."], "edits": [], "seed": 0}
    record |= {"pipeline": "a", "stops": ["length", "end"], "flaws": [{"index": 1, "flaw": "a repeat"}]}
    assert [slot.flags for slot in line_up([record], 0)[0].slots["a"]] == [["cut at the token limit"], ["a repeat"]]


def test_a_gap_is_not_a_miss_but_a_missing_sentence_is():
    record = {
        "id": 1,
        "headline": "H",
        "labels": ["A"],
        "sentences": [None],
        "edits": [],
        "facts": ["F"],
        "surplus": [],
    }
    (prompt,) = line_up([record | {"pipeline": "ours", "seed": 0}, record | {"pipeline": "theirs", "seed": None}], 0)
    assert (prompt.facts, [slot.is_miss for (slot,) in prompt.slots.values()]) == (["F"], [False, True])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_results_of_a_release_still_give_a_report(tmp_path, release):
    out = shutil.copytree(Path(__file__).parents[1] / "released" / release / "run", tmp_path / "run")
    write_report(RunFolder(out))
    assert all(part in text_of(out) for part in ("Metrics (1 prompt)", "human 5.0", f"sctg {release}", "Port reopens"))


@pytest.mark.parametrize("cut", [lambda text: text[:-20], lambda text: text[: text.rindex("\n", 0, -1) + 1]])
def test_a_cut_file_of_documents_is_refused_before_any_is_read(finished, tmp_path, cut):
    out = shutil.copytree(finished, tmp_path / "run")
    (out / "documents.jsonl").write_text(cut((out / "documents.jsonl").read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match="holds 49 whole documents, but the run wrote 50"):
        next(RunFolder(out).documents())


@pytest.mark.parametrize(("size", "dark"), [(DESKTOP, False), (PHONE, True)], ids=["desktop", "dark-phone"])
def test_the_report_is_legible_and_keeps_text_as_text(finished, browser, size, dark):
    browser.open(finished / "report.html", size, dark)
    assert browser.driver.title == "sctg comparison"
    assert (browser.text(".prompt summary"), browser.text("th[scope=row]")) == (HEADLINE, LONG_NAME)
    assert not browser.scrolls_sideways()
    assert browser.find("#finding").rect["y"] < size[1] / 3
    assert browser.find("th[scope=row]").rect["width"] < 0.4 * size[0]
    scales = browser.run(
        "return [...document.images].filter(i => i.checkVisibility()).map(i => i.width / i.naturalWidth)"
    )
    assert len(scales) > 10
    assert min(scales) > 0.9  # so that 9-point text stays legible
    ink = browser.run("return getComputedStyle(document.body).color")
    assert (int(re.findall(r"\d+", ink)[0]) > 128) == dark
    browser.screenshot(f"report-{size[0]}")


def test_documents_line_up_and_can_be_filtered(finished, browser):
    browser.open(finished / "report.html")
    for box in browser.find_all("fieldset input"):
        if box.is_selected() != (box.get_attribute("id") in ("show-1", "show-5")):
            box.click()
    cells = [cell for cell in browser.find_all(".prompt[open] .cell") if cell.is_displayed()]
    assert [cell.rect["y"] for cell in cells[::2]] == [cell.rect["y"] for cell in cells[1::2]]
    assert ("cut at the token limit" in cells[0].text, "missing" in cells[3].text, len(cells)) == (True, True, 4)
    browser.run("document.querySelectorAll('.prompt').forEach(prompt => prompt.open = true)")
    browser.click("#show-1")
    browser.click("#only-misses")
    (theirs,) = (item for item in json.loads((finished / "results.json").read_bytes())["pipelines"][4:])
    misses = sum(planned - right for right, planned in theirs["label_counts"].values())
    assert 10 <= browser.run(VISIBLE, ".slot") == browser.run(VISIBLE, ".cell.miss") == misses < 20
