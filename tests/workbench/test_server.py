"""The workbench's server, through HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt
from serving import ARTICLE, FUTURE, OPINION, PAST

from sctg.core import new_schema, read_documents
from sctg.workbench.drafts import Choices, Draft
from sctg.workbench.shelf import Shelf


@pytest.mark.parametrize(
    "headers",
    [{"Host": "example.test"}, {"Host": "localhost.example.test"}, {"Origin": "http://example.test"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}],
)  # fmt: skip
def test_other_sites_can_neither_read_nor_write(server, headers):
    before = server.http.get("drafts").json()
    assert server.http.get("drafts", headers=headers).status_code == 403
    assert server.http.post("drafts", json={"schema": "toy"}, headers=headers).status_code == 403
    assert server.http.get("drafts").json() == before


def test_large_requests_and_those_of_unstated_length_are_refused(server):
    params = {"name": "a.txt", "schema": "toy"}
    assert server.http.post("open", params=params, content=b"a" * 2_000_001).status_code == 413
    assert server.http.post("open", params=params, content=iter([b"A line."])).status_code == 411


def test_no_path_that_the_browser_names_is_read(server, world):
    draft = server.open(name=str(world.root / "train.jsonl").replace(".jsonl", ".txt"))
    assert draft.column("text") == [PAST, OPINION, FUTURE]
    for choices in ({"schema": str(world.root / "toy")}, {"schema": "toy", "model": str(world.root / "llama")}):
        assert draft.post("choose", choices=choices).status_code == 400
    for path in ("api/drafts/..%2Fplugins", "..%2Fapp.py", "docs"):
        assert server.http.get(server.url + path).status_code == 404


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.docx", b"PK", "notes.docx: sctg does not read .docx files"),
        ("notes.txt", "Héllo there.".encode("utf-16"), "notes.txt:1: not UTF-8"),
        ("notes.txt", b" ", "notes.txt: holds no documents"),
        ("a.jsonl", b'{"labels": ["Pst"], "sentences": ["It was."]}', "a.jsonl:1: label 1: unknown label 'Pst'"),
    ],
)
def test_a_bad_file_is_refused_by_its_own_name(server, name, content, message):
    assert server.http.post("open", params={"name": name, "schema": "toy"}, content=content).json()["error"].startswith(message)  # fmt: skip


def test_a_refused_edit_changes_nothing(server):
    draft = server.open()
    first, second, _ = draft.column("id")
    before = draft.do("set-lock", line=second, on=True)
    for action, data, message in [
        ("set-text", {"line": first, "text": "a " * 3000, "was": PAST}, "the limit is 5,000"),
        ("set-role", {"line": first, "label": "Pst"}, "Did you mean 'Past'"),
        ("move", {"line": first, "to": "1"}, "expected a whole number"),
        ("move", {"line": "gone", "to": 1}, "no longer in the draft"),
        ("set-aside", {"line": second}, "locked"),
        ("offer", {"line": second}, "locked"),
        ("choose", {"choices": {"schema": "toy", "layout": "instruct"}}, "needs a chat template"),
    ]:
        assert message in draft.post(action, **data).json()["error"]
    assert draft.state == before


def test_two_tabs_that_type_at_once_both_keep_their_text(server):
    draft = server.open()
    first, second, _ = draft.column("id")
    draft.do("set-text", line=first, text="One tab's words.", was=PAST)
    draft.do("set-text", line=first, text="The other's words.", was=PAST)
    draft.do("set-aside", line=second)
    draft.do("set-text", line=second, text="Typed too late.", was=OPINION)
    assert draft.column("text") == ["One tab's words.", FUTURE]
    assert draft.column("text", "aside") == ["The other's words.", OPINION, "Typed too late."]
    draft.do("set-facts", text="first tab", was="")
    assert draft.do("set-facts", text="second tab", was="")["draft"]["facts"] == "second tab\nfirst tab"
    plan = draft.plan["id"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: draft.do("add-slot", plan=plan), range(16)))
    assert len(draft.column("id")) == 18


def test_roles_are_read_and_edits_are_saved_while_a_model_writes(server):
    draft = server.open()
    draft.do("choose", choices={"schema": "toy", "generator": "dawdler"})
    draft.do("add-slot", plan=draft.plan["id"], label="Past")
    draft.do("fill", plan=draft.plan["id"])
    draft.job(until=lambda job: job["partial"])
    assert server.open(f"{FUTURE} {FUTURE}").column("label") == ["Future", "Future"]
    draft.do("move", line=draft.column("id")[0], to=1)
    assert draft.state["job"]["running"]
    draft.do("stop")
    assert (draft.job()["status"], draft.column("text")) == ("stopped", [OPINION, PAST, FUTURE, ""])


def test_writing_again_spares_the_writers_sentences_and_locked_ones(server):
    draft = server.open()
    plan = draft.plan["id"]
    for label in ("Past", "Opinion", "Future"):
        draft.do("add-slot", plan=plan, label=label)
    draft.do("fill", plan=plan)
    assert draft.job()["status"] == "done"
    ids, texts = draft.column("id"), draft.column("text")
    draft.do("set-lock", line=ids[3], on=True)
    draft.do("set-text", line=ids[4], text="Mine now.", was=texts[4])
    draft.do("fill", plan=plan, again=True)
    draft.job()
    assert draft.column("text")[:5] == [*texts[:4], "Mine now."]
    assert draft.column("generated") == [False] * 3 + [True] * 3
    assert draft.export("text").endswith("† Written by a language model.\n\n‡ Written by a language model, and flagged as unsupported or flawed.\n")  # fmt: skip
    reopened = server.open(draft.export("record"), "draft.jsonl")
    assert [reopened.column(field) for field in ("text", "label", "generated")] == [draft.column(field) for field in ("text", "label", "generated")]  # fmt: skip


def test_a_version_is_only_as_supported_as_the_sentence_that_it_rewords(server):
    draft = server.open()
    draft.do("choose", choices={"schema": "toy", "layout": "sourced"})
    draft.do("add-slot", plan=draft.plan["id"], label="Past")
    draft.do("fill", plan=draft.plan["id"])
    draft.job()
    for line in draft.column("id")[2:]:
        draft.do("offer", line=line)
        draft.do("use-version", job=draft.job()["id"], number=0)
    assert draft.column("source")[2:] == [[FUTURE], []]
    assert ["Nothing that you gave supports it." in found for found in draft.column("warnings")[2:]] == [False, True]


def test_closing_a_plan_keeps_what_was_typed_in_it(server):
    draft = server.open()
    other = draft.do("rearrange", plan=draft.plan["id"], labels=["Future", "Future"], beside=True)["draft"]["plans"][1]
    draft.do("set-text", line=other["lines"][1]["id"], text="Only in plan B.")
    draft.do("keep-plan", plan=draft.plan["id"])
    assert (draft.column("text"), draft.column("text", "aside")) == ([PAST, OPINION, FUTURE], ["Only in plan B."])


def test_text_and_markdown_keep_paragraphs_and_stay_text(server):
    assert server.open().export("text") == ARTICLE
    odd = ["1. A *star*, a [link](x), <b>tags</b> &amp; `code`.", "- # Not a list."]
    draft = server.open(json.dumps({"headline": "C# _rocks_ #", "labels": ["Past", "Future"], "sentences": odd}), "a.jsonl")  # fmt: skip
    shown = [token.children for token in MarkdownIt().parse(draft.export("markdown")) if token.type == "inline"]
    assert [[(part.type, part.content) for part in parts] for parts in shown] == [[("text", text)] for text in ["C# _rocks_ #", *odd]]  # fmt: skip


def test_corrected_roles_make_a_corpus_that_schema_new_reads(server, world, tmp_path):
    for other in (server.open(f"{PAST} {FUTURE} {OPINION}") for _ in range(8)):
        other.do("set-role", line=other.column("id")[0], label="Past")
    corrected, current = server.open(), server.open()
    corrected.do("set-role", line=corrected.column("id")[1], label="note")
    current.do("add-slot", plan=current.plan["id"])
    (tmp_path / "corpus.jsonl").write_text(current.export("corpus"))
    documents = read_documents(tmp_path / "corpus.jsonl")
    assert [document.labels for document in documents[:2]] == [("Past", "Opinion", "Future"), ("Past", "Note", "Future")]  # fmt: skip
    assert documents[1].extra["roles_by"] == ["model", "writer", "model"]
    assert [document.extra.get("made_by") for document in documents[:2]] == ["model-labelled: in the workbench", None]
    small = {"width": 8, "epochs": 1}
    judge = {"backbone": str(world.root / "bert"), "layers": [1], **small}
    options = {"model": str(world.root / "gpt2"), "judge": judge, "discriminator": small}
    assert "Note" in new_schema("mine", tmp_path / "corpus.jsonl", tmp_path / "mine", **options).labels


def test_a_second_server_is_refused_the_port_and_the_folder(server, world, cli, tmp_path):
    options = "serve", "--spec", world.spec_file
    assert "Give another --port" in cli(*options, "--port", server.port, "--drafts", tmp_path).err
    assert "in use by another" in cli(*options, "--port", 0, "--drafts", server.drafts).err


def test_a_damaged_draft_is_left_alone_and_the_others_open(tmp_path, capsys):
    saved = Shelf(tmp_path).add(Draft(Choices("toy"), "Kept", record_id=7))
    (tmp_path / "broken.json").write_text('{"format": 1, "plans"')
    assert Shelf(tmp_path).drafts() == [saved]
    assert "broken.json is not a draft" in capsys.readouterr().err
    assert (tmp_path / "broken.json").exists()
