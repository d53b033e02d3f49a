"""Exporting rating pages, importing what raters save, and the figures made from it."""

import itertools
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest
import toy

from sctg.core import Document, InputError, write_documents
from sctg.study import Study, export_pages, import_ratings
from sctg.study.agreement import rating_tables
from sctg.study.folder import RunFolder

PLAN = ["Main Event", "Previous Event", "Evaluation", "Expectation"]
BLANK = [None] * 4


def page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


def save(page, name, at=None, **answer):
    """The file that `page` would save with this answer on each document, given at the time `at`."""
    data = page_data(page)
    field = "roles" if data["blind"] else "accuracy"
    answer = {field: BLANK} | answer
    if at:
        keys = ["grammar", "flow", "topicality", *(f"{field}.{index}" for index in range(4))]
        answer["times"] = dict.fromkeys(keys, at)
    answers = {document["token"]: answer for document in data["documents"]}
    return toy.save_json(page.with_name(name), {"format": 1, "sheet": data["sheet"], "answers": answers})


def first_row(run, table=0):
    found = rating_tables(RunFolder(run))[table]
    return dict(zip(found.header[1:], found.rows[0][1:], strict=True))


def test_a_page_names_no_pipeline_and_holds_equal_documents_once(news_run, cli):
    assert cli("rate", "export", news_run, "--rater", "Ana", "--limit", 2).status == 0
    page = news_run / "rating-pages" / "Ana.html"
    assert not re.search("zebra|yak|reference", page.read_text(encoding="utf-8"))
    assert sorted(document["headline"].split()[2] for document in page_data(page)["documents"]) == ["Lima", "Oslo"]


def test_a_blind_page_is_the_same_whatever_was_planned(copy_run, cli):
    pages = []
    for plan in (["Main Event", "Evaluation"], ["*", "Historical Event"]):
        run = copy_run([Document("Port shuts", plan, ["The port shut.", "It was a bad day."], "a")])
        assert cli("rate", "export", run, "--rater", "Ana", "--blind").status == 0
        page = run / "rating-pages" / "Ana.html"
        data = page_data(page)
        pages.append(page.read_text("utf-8").replace(data["sheet"], "").replace(data["documents"][0]["token"], ""))
    assert pages[0] == pages[1]


@pytest.mark.parametrize(
    ("raters", "cause"), [(["Bo", "Ana"], "exists"), (["../Bo"], "a name takes"), (["Bo", "bo"], "only in case")]
)
def test_a_refused_export_writes_nothing(news_run, raters, cause):
    export_pages(news_run, ["Ana"])
    before = set(news_run.rglob("*.*"))
    with pytest.raises(InputError, match=cause):
        export_pages(news_run, raters)
    assert set(news_run.rglob("*.*")) == before


@pytest.mark.parametrize("lines_kept", [0, 2, 5])
def test_export_refuses_documents_that_were_cut_short(news_run, cli, lines_kept):
    documents = news_run / "documents.jsonl"
    documents.write_bytes(b"".join(documents.read_bytes().splitlines(keepends=True)[:lines_kept]))
    done = cli("rate", "export", news_run, "--rater", "Ana", "--limit", 1)
    assert done.status != 0
    assert "documents.jsonl" in done.err
    assert not list(news_run.glob("rating*/*"))


@pytest.mark.parametrize(
    ("blind", "answer", "cause"),
    [
        (False, {"grammar": 6}, "'grammar' must be from 1 to 5"),
        (False, {"accuracy": [1]}, "does not match a document"),
        (False, {"roles": PLAN}, "does not match a document"),
        (True, {"accuracy": [1, 1, 1, 1]}, "does not match a document"),
        (True, {"roles": ["Main Evnt", None, None, None]}, "Main Evnt"),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_imported(news_run, blind, answer, cause):
    (page,) = export_pages(news_run, ["Ana"], blind=blind)
    with pytest.raises(InputError, match=f"bad.json.*{cause}"):
        import_ratings(news_run, [save(page, "good.json", flow=3), save(page, "bad.json", **answer)])
    assert rating_tables(RunFolder(news_run)) == []


def test_a_file_from_another_run_is_refused(news_run, tmp_path):
    with pytest.raises(InputError, match="not exported from"):
        import_ratings(news_run, [toy.save_json(tmp_path / "a.json", {"format": 1, "sheet": "../run", "answers": {}})])


def test_ratings_do_not_pass_to_a_text_that_has_changed(news_run):
    (page,) = export_pages(news_run, ["Ana"])
    import_ratings(news_run, [save(page, "a.json", flow=4)])
    documents = news_run / "documents.jsonl"
    documents.write_bytes(documents.read_bytes().replace(b"Port of Oslo", b"Port of Riga"))
    assert first_row(news_run)["documents"] == "2"


def test_blanks_in_a_second_round_leave_the_first_rounds_answers(news_run, tmp_path):
    (first,) = export_pages(news_run, ["Ana"])
    (second,) = export_pages(news_run, ["Ana"], tmp_path / "again")
    import_ratings(news_run, [save(first, "a.json", 10, accuracy=[1, 1, 1, 1], grammar=2, flow=2)])
    import_ratings(news_run, [save(second, "b.json", 20, accuracy=[0, None, None, None], flow=5)])
    assert first_row(news_run) == {
        "documents": "3",
        "Label accuracy": "0.75",
        "Grammar": "2.00",
        "Logical flow": "5.00",
    }


def test_an_answer_on_the_first_rounds_page_wins_if_it_was_given_later(news_run, tmp_path):
    (first,) = export_pages(news_run, ["Ana"])
    (second,) = export_pages(news_run, ["Ana"], tmp_path / "again")
    import_ratings(news_run, [save(first, "a.json", 20, flow=2), save(second, "b.json", 10, flow=5)])
    assert first_row(news_run)["Logical flow"] == "2.00"


@pytest.mark.parametrize("has_times", [True, False], ids=["times in the file", "a file from 0.2.0"])
@pytest.mark.parametrize(("newer_first", "together"), list(itertools.product([True, False], repeat=2)))
def test_the_newer_save_wins_in_any_order(news_run, has_times, newer_first, together):
    (page,) = export_pages(news_run, ["Ana"])
    older = save(page, "ratings-Ana.json", has_times and 10, accuracy=[0, 0, None, None], grammar=1, flow=1)
    newer = save(page, "ratings-Ana (1).json", has_times and 20, accuracy=[1, None, 1, 1], flow=5)
    os.utime(older if has_times else newer, (time.time() + 60,) * 2)  # a file's date counts only if it holds no times
    files = [newer, older] if newer_first else [older, newer]
    for some in [files] if together else [files[:1], files[1:]]:
        import_ratings(news_run, some)
    assert first_row(news_run) == {
        "documents": "3",
        "Label accuracy": "0.75",
        "Grammar": "1.00",
        "Logical flow": "5.00",
    }


def test_blind_picks_are_scored_against_the_plan_and_kept_apart(news_run, tmp_path):
    ana, bo = export_pages(news_run, ["Ana", "Bo"], blind=True)
    (shown,) = export_pages(news_run, ["Ana"], tmp_path / "shown")
    files = [
        save(ana, "ana.json", roles=PLAN),
        save(bo, "bo.json", roles=["Main Event", "Previous Event", "", "Main Event"]),
        save(shown, "shown.json", accuracy=[1, 1, 1, 1]),
    ]
    assert import_ratings(news_run, files) == {"documents": 3, "raters": ["Ana", "Bo"]}
    assert first_row(news_run) == {"documents": "3", "Label accuracy": "1.00", "Label accuracy, blind": "0.75"}
    # They agree on 1/2 of the sentences, and would on 3/16 by chance: (1/2 - 3/16) / (1 - 3/16) = 5/13.
    assert first_row(news_run, table=1) == {"documents": "3", "Label accuracy": "–", "Role picked, blind": "0.385"}
    assert "Label accuracy, blind" in (news_run / "report.html").read_text(encoding="utf-8")


def test_gaps_are_not_rated_and_sentences_with_no_planned_role_are_not_scored(copy_run):
    plan = ["Main Event", "Consequence", "*", "Evaluation"]
    run = copy_run(
        [
            Document("Port shuts", plan, ["The port shut.", None, "It rained.", "It was a bad day."], "some"),
            Document("Port opens", plan, [None] * 4, "none"),
        ]
    )
    (page,) = export_pages(run, ["Ana"], blind=True)
    (document,) = page_data(page)["documents"]
    assert document["sentences"] == ["The port shut.", "It rained.", "It was a bad day."]
    import_ratings(run, [save(page, "a.json", roles=["Main Event", "Expectation", "Evaluation"])])
    assert first_row(run) == {"documents": "1", "Label accuracy, blind": "1.00", "gaps, not rated": "1"}


def test_a_document_with_only_blanks_is_not_counted_as_rated(news_run, cli):
    (page,) = export_pages(news_run, ["Ana"])
    assert cli("rate", "import", news_run, save(page, "a.json")).out.startswith("0 documents rated by nobody")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_releases_ratings_keep_their_values_and_take_a_second_round(release, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "released" / release, tmp_path / "stored")
    run, expected = stored / "run", {"documents": "1", "Label accuracy": "0.50", "Logical flow": "3.00"}
    assert first_row(run) == expected
    import_ratings(run, [stored / "saved.json"])
    assert first_row(run) == expected
    (page,) = export_pages(run, ["Bo"])
    import_ratings(run, [save(page, "a.json", accuracy=[None, None], grammar=4)])
    assert first_row(run) == expected | {"Grammar": "4.00"}


def test_an_outside_system_is_rated_beside_a_pipeline_and_each_gets_its_own_marks(tmp_path):
    ours = Document("Port shuts", PLAN[:2], ["The port shut.", "A crane had fallen."], "a")
    write_documents(tmp_path / "prompts.jsonl", [ours])
    toy.save_json(tmp_path / "theirs.jsonl", {"id": "a", "text": "Ships were turned away."})
    pipelines = {"ours": {"generator": "reference"}, "theirs": {"documents": "theirs.jsonl"}}
    study = {"prompts": "prompts.jsonl", "base": {"metrics": ["sentence-length"]}, "pipelines": pipelines}
    Study(toy.save_json(tmp_path / "study.json", study)).run(tmp_path / "run")
    (page,) = export_pages(tmp_path / "run", ["Ana"], blind=True)
    data = page_data(page)
    by_length = {2: {"roles": PLAN[:2], "flow": 5}, 1: {"roles": ["Consequence"], "flow": 2}}
    answers = {document["token"]: by_length[len(document["sentences"])] for document in data["documents"]}
    saved = toy.save_json(tmp_path / "a.json", {"format": 1, "sheet": data["sheet"], "answers": answers})
    import_ratings(tmp_path / "run", [saved])
    (table,) = rating_tables(RunFolder(tmp_path / "run"))
    assert table.rows == [["ours", "1", "1.00", "5.00", "0"], ["theirs", "1", "0.00", "2.00", "1"]]
