"""What a stranger's study can and cannot read outside its own folder."""

import pytest

from sctg.core import InputError, read_documents


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "My secret\n\nIt is secret."),
        ("notes.md", "# secret"),
        ("accounts.tsv", "my secret word\tbank\n"),
        ("notes.json", '{"id": 1, "text": "A secret."}'),
        ("keys.json", '{"id": 1, "plan": "secret", "token": "secret"}'),
        ("mail.jsonl", '{"labels": ["inbox"], "text": "A secret."}'),
        ("notes.csv", "id,title,text\n1,secret,A secret.\n"),
        ("tickets.csv", "title,labels,body\nsecret,bug,secret\n"),
        ("chat.jsonl", '{"text": "A secret.", "answer": "accept"}'),
        ("wrong.json", '{"headline": ["secret"]}'),
        ("twice.json", '{"secret": 1, "secret": 2}'),
        ("ids.jsonl", '{"id": "secret", "headline": "A"}\n{"id": "secret", "headline": "B"}'),
        ("notes.ann", "T1\tA 0 6\tsecret"),
    ],
)
def test_what_only_looks_like_records_is_refused_and_not_quoted(read, name, text):
    with pytest.raises(InputError, match=rf"{name}.*not a file of records") as caught:
        read(name, text, records_only=True)
    assert "secret" not in str(caught.value).partition(name)[2]


def test_folders_and_missing_files_show_no_names(tmp_path):
    (tmp_path / "private.jsonl").write_text('{"headline": "A"}')
    for path in (tmp_path, tmp_path / "other.jsonl", "-"):
        with pytest.raises(InputError) as caught:
            read_documents(path, records_only=True)
        assert "private.jsonl" not in str(caught.value)


def test_a_headline_column_does_not_bring_the_rest_of_a_table_along(read):
    (document,) = read("people.csv", "Name,Headline,Phone\nAda,Engineer,555\n", records_only=True)
    assert (document.headline, document.extra) == ("Engineer", {})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"headline": "Port", "labels": ["A"], "desk": "north"}'),
        ("a.jsonl", '{"id": 1, "plan": ["A"]}'),
        ("a.json", '[{"headline": "Port", "text": "It shut.", "machine_generated": true}]'),
        ("a.csv", "id,label,sentence\n1,A,It shut.\n"),
        ("a.txt", "###1\nA\tIt shut.\n"),
        ("a.jsonl", '{"id": 1, "text": "It shut.", "label": [[0, 8, "A"]]}'),
    ],
)
def test_our_own_records_are_read_as_usual(read, name, text):
    assert read(name, text, records_only=True) == read(name, text)


@pytest.mark.parametrize("spans", [False, True])
def test_a_link_in_a_folder_does_not_bring_in_prose_from_elsewhere(tmp_path, spans):
    (tmp_path / "notes.txt").write_text("It is private.")
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").symlink_to(tmp_path / "notes.txt")
    if spans:
        (tmp_path / "corpus/a.ann").write_text("")
    with pytest.raises(InputError, match=r"not a file of records|not a link"):
        read_documents(tmp_path / "corpus")
