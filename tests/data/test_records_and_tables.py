import io
import json

import pytest
from attrs import evolve

from sctg.core import Document, InputError, read_documents
from sctg.core.data.corpus import from_record

PORT = Document("Port shuts", ["A", "B", "A"], ["It shut.", '"We lost," he said.', '"It is over."'], "1")
RECORD = PORT.to_record()
OTHER = RECORD | {"id": "2"}
TEXT = " ".join(PORT.texts)
CSV = 'id,headline,labels,text\n1,Port shuts,"A, B, A","{}"\n'.format(TEXT.replace('"', '""'))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([RECORD, OTHER]),
        json.dumps([RECORD, OTHER], indent=2),
        json.dumps({"documents": [RECORD, OTHER]}, indent=2),
        f"[\n{json.dumps(RECORD)},\n{json.dumps(OTHER)}\n]",
        f"{json.dumps(RECORD, indent=2)}\n{json.dumps(OTHER, indent=2)}\n",
        f"```json\n{json.dumps(RECORD)}\n{json.dumps(OTHER)}\n```\n",
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt"])
def test_json_however_it_is_printed(read, name, text):
    assert read(name, text) == [PORT, evolve(PORT, id="2")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CSV),
        ("a.txt", CSV),
        ("a.csv", CSV + "Total,,,1\n"),
        ("a.csv", CSV.replace("id,", "ＩＤ.,")),
        ("a.csv", f"```csv\n{CSV}```\n"),
        ("a.tsv", f"id\theadline\tlabels\tsentences\n1\tPort shuts\t{list(PORT.labels)}\t{PORT.texts}\n"),
        ("a.tsv", 'id\ttitle\tlabel\tsentence\n1\tPort shuts\tA\tIt shut.\n1\t\tB\t"We lost," he said.\n\t\tA\t"It is over."\n'),
        ("a.tsv", 'id\ttitle\tlabel\ttext\n1\tPort shuts\tA\tIt shut.\n1\t\tB\t"""We lost,"" he said."\n1\t\tA\t"""It is over."""\n'),
        ("a.tsv", '"id"\t"title"\t"label"\t"text"\n1\t"Port shuts"\t"A"\t"It shut."\n1\t""\t"B"\t"""We lost,"" he said."\n1\t""\t"A"\t"""It is over."""\n'),
        ("a.csv", f"| id | headline | plan | text |\n|---|:--|--:|---|\n| 1 | Port shuts | A, B, A | {TEXT} |\n"),
    ],
)  # fmt: skip
def test_tables_however_they_are_saved(read, name, text):
    assert read(name, text) == [PORT]


def test_a_speech_over_several_rows_of_tsv_stays_as_rows(read):
    (document,) = read("a.tsv", 'id\tlabel\tsentence\n1\tA\t"We won.\n1\tB\tIt was hard."\n1\tA\tHe left.\n')
    assert document.texts == ['"We won.', 'It was hard."', "He left."]


def test_a_row_of_units_is_left_out_with_a_notice(read, capsys):
    (document,) = read("a.csv", "headline,length\n,(words)\nPort,300\n")
    assert document.headline == "Port"
    assert "a.csv:2: a row with no headline, left out" in capsys.readouterr().err


def test_text_with_no_plan_is_split(read):
    first, second = read("a.csv", "headline,labels,text\nPort,,One. Two. Three.\nStorm,,Four.\n")
    assert (first.texts, second.texts) == (["One.", "Two.", "Three."], ["Four."])


def test_no_cell_of_a_row_per_sentence_is_lost(read):
    (document,) = read("a.csv", "doc_id,id,sentence,desk,note,facts\nd,1,One.,north,,a\nd,2,Two.,north,check,b\n")
    assert (document.id, document.facts) == ("d", ("a", "b"))
    assert document.extra == {"row_id": ["1", "2"], "desk": "north", "note": ["", "check"]}


def test_facts_are_a_list_or_the_lines_of_a_cell(read):
    (document,) = read("a.csv", 'id,headline,facts\n1,Port,"- shut, at 9\n\n- 40 ships"\n')
    assert document.to_record()["facts"] == ["shut, at 9", "40 ships"]
    assert from_record(document.to_record()) == document
    assert "facts" not in PORT.to_record()


def test_gaps_are_text_enough_and_go_with_their_labels():
    document = Document("Port", ["A", "B", "C"], [None, "It shut.", None])
    document.require_text()
    assert document.without_gaps() == Document("Port", ["B"], ["It shut."])
    with pytest.raises(InputError, match="every sentence is empty"):
        Document("Port", ["A"], [None]).require_text()


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_text_beside_sentences_survives_cutting_and_a_round_trip(kept):
    cut = evolve(from_record(RECORD | {"text": TEXT}), labels=PORT.labels[: kept or 2], sentences=PORT.texts[:kept])
    assert from_record(cut.to_record()) == cut
    assert cut.extra == {"text": TEXT}


def test_labels_can_be_dropped_before_they_are_checked(read):
    records = [{"id": 1, "plan": ["A"], "text": "One. Two."}, {"id": 2, "labels": ["A"], "text": ""}]
    assert [(item.labels, item.texts) for item in read("a.jsonl", records, unlabelled=True)] == [
        ((), ["One.", "Two."]),
        ((), []),
    ]


@pytest.mark.parametrize("text", [json.dumps(RECORD), CSV])
def test_a_dash_is_standard_input(monkeypatch, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    assert read_documents("-") == [PORT]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '\n{"headline": "A", "note": {"mood": ["\\ud83d"]}}', r"a.jsonl:2: \['note'\]\['mood'\]\[0\] .*half an emoji"),
        ("a.jsonl", '{"headline": "A", "\\ud83d": 1}', "a.jsonl:1: .*half an emoji"),
        ("a.jsonl", '{"headline": "A", "score": 1e999}', r"a.jsonl:1: \['score'\] is NaN or too large"),
        ("a.jsonl", '{"headline": "A", "facts": [1]}', "'facts' must be a list of strings"),
        ("a.jsonl", '{"headline": "A",\n{"headline": "B"}\n', "a.jsonl:1: not valid JSON"),
        ("a.json", '[{"headline": "A"}, "B"]', "a.json: record 2: expected a JSON object"),
        ("a.json", '{"articles": [{"headline": "A"}]}', "a.json:1: has none of"),
        ("a.csv", "Here it is:\n```\nheadline\nPort\n```\n", "a.csv:5: a Markdown code fence"),
        ("a.csv", "headline,labels,text\nPort,A,One. Two. Three.\n", "a.csv:2: 1 labels but 3 sentences"),
        ("a.csv", "id,label,text\n1,A,One.\n1,A;B,Two.\n1,A,Three.\n", "a.csv:3: a sentence takes one label"),
        ("a.csv", "id,headline,sentence\n1,Port,One.\n,Storm,Two.\n", "a.csv:3: a new headline with no id"),
        ("a.txt", "I\0t\0", "a.txt:1: not UTF-8"),
        ("a.html", "<p>It shut.</p>", "does not read .html files"),
    ],
)  # fmt: skip
def test_what_cannot_be_read_rightly_is_refused_with_its_place(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_a_repeat_among_very_many_keys_is_named(read):
    keys = "".join(f'"k{number}": 0, ' for number in range(100_000))  # minutes, if each is compared with each
    with pytest.raises(InputError, match="the key 'k99999' is given twice"):
        read("a.jsonl", "{" + keys + '"k99999": 1}')
