import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import Document, InputError, Schema, limits, read_documents, write_documents
from sctg.core.data.corpus import from_record

CLEAN = [Document("Café shuts, again", ["Main Event", "Evaluation"], ["It shut.", 'He said "no".'], "7")]
RECORD = json.dumps(CLEAN[0].to_record(), ensure_ascii=False)
TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=30).filter(str.strip)


def read(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [Schema.load().spell(document) for document in read_documents(path)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", f"\ufeff\r\n{RECORD}\r\n \r\n"),
        (
            "a.jsonl",
            RECORD.replace("headline", "Headline").replace("Main Event", " main_event").replace("é", "e\u0301"),
        ),
        ("a.txt", RECORD),
        (
            "a.csv",
            'id,headline,label,sentence\n7,"Café shuts, again",Main Event,It shut.\n7,,Evaluation,"He said ""no""."\n',
        ),
        (
            "a.CSV",
            '\ufeffMy sheet;;;\r\n;;;\r\nDoc ID;Title;LABEL;Sentence \r\n7;Café shuts, again;MAIN-EVENT;It shut.\r\n;;evaluation;"He said ""no""."\r\n;;;\r\n',
        ),
        (
            "a.tsv",
            'id\theadline\ttext\tlabel\n7\tCafé shuts, again\tIt shut.\tMain\n7\tCafé shuts, again\tHe said "no".\tEvaluation',
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, name, content) == CLEAN


def test_prompts_as_csv_keep_their_other_columns(tmp_path):
    (prompt,) = read(tmp_path, "a.csv", 'Headline,Plan,desk\nStorm,"main event, *",north\n')
    assert (prompt.headline, prompt.labels, prompt.extra) == ("Storm", ("Main Event", "*"), {"desk": "north"})


def test_pubmed_layout_and_prose(tmp_path):
    first, second = read(tmp_path, "a.txt", "###1\nMain\tIt shut .\nEvaluation\tBad .\n\n###2\nNA\tPhoto\n")
    assert (first.id, first.labels, second.sentences) == ("1", ("Main Event", "Evaluation"), ("Photo",))
    assert read(tmp_path, "a.txt", '###1\n"It shut ."\t"Main"\n"Bad ."\t"Evaluation"\n') == [first]
    (titled,) = read(tmp_path, "b.txt", "Port shuts\n\nIt shut on\nMonday. Ships waited.")
    assert (titled.headline, titled.sentences) == ("Port shuts", ("It shut on Monday.", "Ships waited."))
    (untitled,) = read(tmp_path, "c.txt", "It shut.\n\nShips waited.")
    assert (untitled.headline, len(untitled.sentences)) == ("", 2)


def test_the_real_pubmed_sample(shared):
    documents = read_documents(shared / "pubmed-rct-layout-sample.txt")
    assert documents[0].id == "707740"
    assert documents[0].labels[:2] == ("population", "outcome")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.jsonl",
            '{"id": 1, "headline": "A"}\n{"id": "1", "headline": "B"}',
            r"a.jsonl:2: duplicate id '1', first used at .*:1",
        ),
        ("a.jsonl", '\n{"labels": ["Main"], "sentences": ["A.", "B."]}', "a.jsonl:2: 1 labels but 2 sentences"),
        ("a.jsonl", b'{"headline": "A"}\n{"headline": "caf\xe9"}', "a.jsonl:2: not UTF-8"),
        ("a.jsonl", '{"headline": "A"}'.encode("utf-16"), "a.jsonl:1: not UTF-8"),
        ("a.jsonl", '{"headline": “A”}', "a.jsonl:1: not valid JSON.*straight quotes"),
        ("a.jsonl", '{"headline": "A", "lables": []}', "Did you mean 'labels'"),
        ("a.jsonl", '{"headline": 3}', "'headline' must be a string"),
        ("a.jsonl", '{"sentences": "One."}', "'sentences' must be a list"),
        ("a.jsonl", '{"headline": "A", "headline": "B"}', "given twice"),
        ("a.jsonl", '{"headline": "\\ud800"}', "broken character"),
        ("a.jsonl", '{"labels": ["Mian Event"]}', "a.jsonl:1: label 1: .*Did you mean 'Main Event'"),
        ("a.jsonl", "\n", "holds no documents"),
        ("a.csv", "headline,labels\nStorm,Main Event,Evaluation\n", "a.csv:2: more cells than headers"),
        ("a.csv", "label,sentence\nMain,It shut.\n", "needs an id or headline column"),
        ("a.csv", 'id,label,sentence\n1,Main,"It shut.\n1,Main,Ships waited.\n', "a.csv:2: "),
        ("a.csv", "id,label,sentence\n1,Main,A.\n2,Main,B.\n1,Main,C.\n", "a.csv:4: duplicate id"),
        ("a.csv", "x,y\n1,2\n", "no header row"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "record",
    [
        {"headline": "x" * (limits.HEADLINE_CHARACTERS + 1)},
        {"sentences": ["x" * (limits.SENTENCE_CHARACTERS + 1)]},
        {"labels": ["*"] * (limits.PLAN_LABELS + 1)},
        {"note": "x" * limits.LINE_CHARACTERS},
        {"note": json.loads("[" * 30 + "]" * 30)},
    ],
)
def test_limits(tmp_path, record):
    with pytest.raises(InputError, match=r"a\.jsonl:1: .*(limit|passes|nested)"):
        read(tmp_path, "a.jsonl", json.dumps(record))


@given(
    st.lists(st.tuples(TEXT, st.lists(TEXT, min_size=1, max_size=3)), min_size=1, max_size=3), st.sampled_from(",;\t")
)
def test_json_lines_and_csv_round_trip(tmp_path_factory, rows, delimiter):
    folder = tmp_path_factory.mktemp("round")
    documents = [
        Document(headline, ["A"] * len(texts), texts, str(number)) for number, (headline, texts) in enumerate(rows)
    ]
    write_documents(folder / "a.jsonl", documents)
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        cells = [[item.id, item.headline, "A", text] for item in documents for text in item.texts]
        csv.writer(file, delimiter=delimiter).writerows([["id", "headline", "label", "sentence"], *cells])
    assert read_documents(folder / "a.jsonl") == read_documents(folder / "a.csv") == documents


@given(
    st.dictionaries(
        st.sampled_from(["id", "headline", "labels", "sentences", "text", "x"]),
        st.recursive(st.none() | st.booleans() | st.integers() | st.text(max_size=5), st.lists, max_leaves=4),
    )
)
def test_any_record_is_read_or_refused_with_its_place(record):
    try:
        assert isinstance(from_record(record, "here:1"), Document)
    except InputError as error:
        assert str(error).startswith("here:1: ")
