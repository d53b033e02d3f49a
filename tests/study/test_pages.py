"""The report and the rating page, in real Chromium."""

import json
import shutil

import pytest
import toy
from attrs import evolve
from studies import write_study

from sctg.core import InputError, write_documents
from sctg.study import Study, export_pages, import_ratings
from sctg.study.agreement import rating_tables
from sctg.study.folder import RunFolder

HEADLINE = "</script><img src=x onerror=\"document.title='hacked'\"> =1+1"
PIPELINES = {
    "zebra": {"generator": "naive"},
    "yak": {"generator": "dpc", "grid": {"structure.awareness": ["local", "full"]}},
}


@pytest.fixture(scope="module")
def finished(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    spec = write_study(
        folder, world, PIPELINES, ["label-accuracy", {"use": "perplexity", "model": None}], max_sentences=2
    )
    first, second = toy.corpus(2, seed=8)
    write_documents(folder / "prompts.jsonl", [evolve(first, headline=HEADLINE), second])
    Study(spec).run(folder / "run")
    return folder / "run"


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--disable-quic"]
        )
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        yield page
        browser.close()
    assert faults == []


def test_the_report_shows_its_figures_and_keeps_text_as_text(run, page):
    page.goto((run / "report.html").as_uri())
    assert "machine-generated" in page.inner_text(".warning")
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.inner_text("summary") == HEADLINE
    assert page.title() == "sctg comparison"


def test_rate_by_keyboard_reload_save_and_import(run, page, cli, tmp_path):
    assert cli("rate", "export", run, "--rater", "Ana", "--rater", "Bo").status == 0
    for rater in "Ana", "Bo":
        path = run / "rating-pages" / f"{rater}.html"
        assert not [
            name
            for name in ("zebra", "yak", "naive", "dpc", "prompt", "reference", "human")
            if name in path.read_text()
        ]
        page.goto(path.as_uri())
        total = page.evaluate("data.documents.length")
        for _ in range(total):
            page.keyboard.type("1705")  # 7 is no answer, and is ignored
            page.wait_for_timeout(200)  # Chromium passes stored data between its processes with a lag
            page.reload()
            page.keyboard.type("43")
        assert f"{total} finished" in page.inner_text("#status")
        with page.expect_download() as saved:
            page.keyboard.press("s")
        saved.value.save_as(tmp_path / f"{rater}.json")
    assert cli("rate", "import", run, tmp_path / "Ana.json", tmp_path / "Bo.json").status == 0
    page.goto((run / "report.html").as_uri())
    assert page.inner_text("h3:has-text('Ratings by people') + div tr:has-text('zebra')").split()[2:] == [
        "0.50",
        "5.00",
        "4.00",
        "3.00",
    ]
    assert page.inner_text("tr:has-text('Ana and Bo')").split()[3] == "1.000"


def saved_file(run, path, **answer):
    (key,) = (run / "ratings").iterdir()
    token = next(iter(json.loads(key.read_text())["items"]))
    return toy.save_json(
        path, {"format": 1, "sheet": key.stem, "answers": {token: {"accuracy": [None, None]} | answer}}
    )


def test_ratings_are_checked_merged_and_tied_to_their_text(run, tmp_path):
    export_pages(run, ["Ana"])
    with pytest.raises(InputError, match="exists"):
        export_pages(run, ["Ana"])
    with pytest.raises(InputError, match="'grammar' must be from 1 to 5"):
        import_ratings(run, [saved_file(run, tmp_path / "a.json", grammar=6)])
    with pytest.raises(InputError, match="not exported from"):
        import_ratings(run, [toy.save_json(tmp_path / "a.json", {"format": 1, "sheet": "../run", "answers": {}})])
    import_ratings(run, [saved_file(run, tmp_path / "a.json", grammar=2)])
    import_ratings(run, [saved_file(run, tmp_path / "a.json", flow=4)])
    assert rating_tables(RunFolder(run))[0].rows[0][2:] == ["–", "2.00", "4.00", "–"]
    (run / "documents.jsonl").write_text(
        (run / "documents.jsonl").read_text().replace('"headline": "', '"headline": "New ')
    )
    assert rating_tables(RunFolder(run)) == []
