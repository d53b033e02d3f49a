import json
import shutil

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import InputError, read_documents
from sctg.core.data.tasks import task_documents
from sctg.core.data.tools import tool_tasks

TEXT = "It came on Friday. It leaks badly. I want a refund."
FIRST, SECOND, THIRD = (0, 18), (19, 34), (35, 51)


def doccano(*spans, text=TEXT, **fields):
    return {"id": 1, "text": text, "label": [list(span) for span in spans], "Comments": [], **fields}


def studio(*annotations, text=TEXT, **data):
    return {"id": 1, "data": {"text": text, **data}, "annotations": list(annotations)}


def annotation(label, start=0, end=18, quote="It came on Friday.", **fields):
    return {"result": [{"value": {"start": start, "end": end, "text": quote, "labels": [label]}}], **fields}


@pytest.mark.parametrize(
    "name",
    [
        "doccano-spans.jsonl",
        "doccano-relations.jsonl",
        "label-studio-spans.json",
        "label-studio-min.json",
        "label-studio-spans.csv",
        "prodigy-spans.jsonl",
    ],
)
def test_each_export_equals_its_twin(samples, capsys, name):
    assert read_documents(samples / name) == read_documents(samples / "twin.jsonl")
    assert capsys.readouterr().err == ""


def test_a_brat_folder_equals_its_twin(samples, tmp_path):
    twins = read_documents(samples / "twin.jsonl")
    shutil.copy(samples / "brat-standoff.ann", tmp_path / "1.ann")
    shutil.copy(samples / "brat-standoff.txt", tmp_path / "1.txt")
    (tmp_path / "2.txt").write_bytes(b"Lamp\r\n\r\nI bought the lamp\r\nfor work.\r\nIt is bright and steady.\r\n")
    (tmp_path / "2.ann").write_text(
        "T2\tPraise 38 62\tIt is bright and steady.\nT1\tContext 8 25;27 36\tI bought the lamp for work.\n"
        "R1\tCause Arg1:T1 Arg2:T2\t\n#1\tAnnotatorNotes T1\tSure?\n"
    )
    assert read_documents(tmp_path) == [evolve(twins[0], id="1"), evolve(twins[1], id="2", headline="Lamp")]


@pytest.mark.parametrize("form", ["{0}\t{1}\n", "{1}\t{0}\r\n", "{0}\t\t{1}\t\n"])
@pytest.mark.parametrize("has_header", [False, True])
def test_sentence_tab_label_equals_its_twin(samples, read, form, has_header):
    twins = read_documents(samples / "twin.jsonl")
    text = "\n".join("".join(map(form.format, twin.texts, twin.labels)) for twin in twins)
    header = form.format("Sentence", "Label") if has_header else ""
    assert read("a.tsv", header + text) == [evolve(twin, id=f"a-{twin.id}") for twin in twins]


def test_a_label_named_like_a_column_is_no_header(samples):
    (document,) = read_documents(samples / "sentence-tab-label.txt")
    assert (document.labels, document.texts[2]) == (("Facts", "Argument", "Ruling"), "The appeal is dismissed")


@pytest.mark.parametrize(
    ("spans", "labels", "told"),
    [
        ([(0, 51, "A")], "AAA", ""),
        ([(0, 21, "A"), (40, 44, "B")], "A*B", "sentences with no label, kept as '*': 1"),
        ([(0, 51, "A"), (22, 27, "B")], "AAA", "sentences with several labels"),
        ([(26, 51, "B"), (0, 25, "A")], "ABB", ""),
        ([(0, 51, "A"), (*THIRD, "B")], "AAA", "(in a tie, the first): 1"),
    ],
)
def test_the_span_rule(read, capsys, spans, labels, told):
    (document,) = read("a.jsonl", [doccano(*spans)])
    assert (document.labels, " ".join(document.texts)) == (tuple(labels), TEXT)
    assert told in capsys.readouterr().err


def test_spans_cut_sentences_that_our_rules_would_join(read):
    (document,) = read("a.jsonl", [doccano((0, 16, "A"), (17, 27, "B"), (28, 36, "A"), text="We left the U.S. Smith sang\nhe swam.")])  # fmt: skip
    assert document.texts == ["We left the U.S.", "Smith sang", "he swam."]


def test_annotators_vote_and_doccano_gives_each_a_file(tmp_path, capsys):
    for name, spans in {
        "ada": [(*FIRST, "A"), (*SECOND, "A")],
        "bo": [(*FIRST, "B"), (*SECOND, "B"), (*THIRD, "C")],
        "cy": [(*FIRST, "B")],
        "idle": [],
    }.items():
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(doccano(*spans, title="Kettle", shop="Tarn")))
    (document,) = read_documents(tmp_path)
    assert (document.headline, document.labels, document.extra) == ("Kettle", ("B", "A", "C"), {"shop": "Tarn"})
    assert (
        "annotators differ, given the commonest label (in a tie, the first annotator's): 2" in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    "record",
    [
        studio(annotation("B", was_cancelled=True), annotation("A")),
        studio(annotation("B", reviews=[{"id": 1, "accepted": False}]), annotation("A")),
        studio(annotation("B"), annotation("B"), annotation("A", ground_truth=True)),
        studio(annotation("A")) | {"predictions": [annotation("B")] * 2},
    ],
)
def test_only_accepted_work_counts_in_label_studio(read, record):
    assert read("a.json", [record])[0].labels == ("A", "*", "*")


def test_rejected_prodigy_tasks_are_left_out_with_a_notice(read, capsys):
    records = [
        {"text": f"It is {answer}.", "spans": [{"start": 0, "end": 9, "label": "A"}], "answer": answer}
        for answer in ("reject", "accept", "ignore")
    ]
    assert [document.texts for document in read("a.jsonl", records)] == [["It is accept."]]
    assert "rejected or skipped annotations, left out: 2" in capsys.readouterr().err


def test_tasks_not_yet_labelled_are_kept_except_for_training(read, capsys):
    records = [doccano(), doccano((0, 51, "A"), id=2)]
    assert [document.labels for document in read("a.jsonl", records)] == [(), ("A",) * 3]
    assert [document.id for document in read("a.jsonl", records, annotated_only=True)] == [2]
    assert "documents with no label at all, left out: 1" in capsys.readouterr().err


def test_offsets_that_count_an_emoji_twice_are_mended(read):
    (document,) = read("a.json", [studio(annotation("A", 15, 18, "No."), text="Ha 😀😀😀😀😀. No. Yes.")])
    assert document.labels == ("*", "A", "*")


@pytest.mark.parametrize(
    "task",
    [
        lambda number, text, label: {"id": number, "text": text, "label": [label], "doc_id": "d", "Comments": []},
        lambda number, text, label: {"text": text, "accept": [label], "answer": "accept", "meta": {"doc_id": "d"}},
        lambda number, text, label: studio({"result": [{"value": {"choices": [label]}}]}, text=text, doc_id="d") | {"id": number},
        lambda number, text, label: {"id": number, "text": text, "label": label, "doc_id": "d", "annotation_id": 1, "annotator": 1},
    ],
)  # fmt: skip
def test_a_sentence_per_task_is_joined_by_its_document(read, task):
    (document,) = read("a.jsonl", [task(1, "It came.", "A"), task(2, "It leaks.", "B")])
    assert (document.id, document.labels, document.texts) == ("d", ("A", "B"), ["It came.", "It leaks."])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", [doccano((40, 90, "A"))], "a.jsonl:1: the span 40–90 does not fit"),
        ("a.jsonl", [doccano((0, 5, 7))], "a.jsonl:1: expected a doccano task"),
        ("a.jsonl", [doccano() | {"label": ["Positive"]}], "the labels are on whole texts"),
        ("a.json", [studio(annotation("A", quote="It came on Monday."))], "is not in the text"),
        ("a.json", [studio(annotation("A", start="/p[1]"))], "spans of plain text"),
        ("a.ann", "T1\tA 0 5\tIt is\n", "its text must be beside it"),
        ("a.txt", "It came.\tA\nIt leaks. B\nIt went.\tA\n", "a.txt:2: expected a sentence, a tab and a label"),
        ("a.tsv", "1\tPort shuts\n2\tStorm ends\n", "not a sentence and one label"),
        ("a.txt", "It came\tA\tok\nIt leaks\tB\tok\n", "a table with no header"),
        ("a.txt", "It came;Context\nIt leaks;Complaint\n", "a table with no header"),
        ("a.tsv", "Ada\tPER\nleft\tO\n", "not a sentence and one label"),
    ],
)
def test_what_cannot_be_labelled_rightly_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_folder_is_read_in_natural_order_with_a_notice_of_the_rest(tmp_path, capsys):
    (tmp_path / "more").mkdir()
    for name in ("10.txt", "2.md", "more/2.txt", ".hidden.txt", "README.md", "photo.png"):
        (tmp_path / name).write_text("It shut.")
    assert [document.id for document in read_documents(tmp_path)] == ["2", "10", "more/2"]
    assert "photo.png, README.md" in capsys.readouterr().err


KEYS = st.sampled_from(
    [
        "id",
        "text",
        "label",
        "data",
        "annotations",
        "result",
        "value",
        "start",
        "end",
        "labels",
        "spans",
        "answer",
        "meta",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers(-1, 9) | st.sampled_from(["accept", "It is. So.", "[{"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.sampled_from(
        [doccano(FIRST), doccano((*FIRST, "A")), studio(annotation("A")), {"text": TEXT, "answer": "accept"}]
    ),
    st.dictionaries(KEYS, VALUES, max_size=2),
)
def test_any_damaged_task_is_read_or_refused_with_its_place(task, damage):
    try:
        documents = task_documents(tool_tasks([("here:1", task | damage)]), "here", False)
    except InputError as error:
        assert str(error).startswith("here:1: ")
    else:
        assert all(len(document.labels) in (0, len(document.sentences)) for document in documents)
