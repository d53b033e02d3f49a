import json
import shutil
from typing import ClassVar

import numpy as np
import pytest
from attrs import evolve, frozen

from sctg.core import Document, Editor, Generator, InputError, Row, Sentence, read_documents
from sctg.core.pipeline.assignment import assign, usual_order
from sctg.core.schema.counts import LabelCounts

PAST = "bank closed the bridge in Oslo last year"
OPINION = "Critics said the plan was a poor idea for the bank"
FUTURE = "the court will review the station in Lima next month"
FACTS = [FUTURE, PAST, OPINION]
PROSE = {
    PAST: "Last year the bank closed the bridge in Oslo.",
    OPINION: "The plan was a poor idea for the bank, critics said.",
    FUTURE: "Next month the court will review the station in Lima.",
}


@frozen
class Scribe(Generator):
    """Writes a known sentence for each fact."""

    steers: ClassVar[bool] = False
    year: str = "Last year"

    def generate_sentence(self, batch):
        return [Sentence(row, PROSE[row.source[0]].replace("Last year", self.year)) for row in batch.rows]


@pytest.fixture
def scribe(make_chat):
    return make_chat(generator=Scribe())


def test_slots_are_filled_together_and_poor_fits_are_left(make):
    schema = make().schema

    def scores(*rows):
        return np.log([[row.get(label, 1e-6) for label in schema.labels] for row in rows])

    both, past = {"Past": 0.6, "Future": 0.4}, {"Past": 0.5, "Note": 0.5}
    assert assign(scores(both, past), ["Past", "Opinion", "Future"], schema) == [1, None, 0]
    assert assign(scores(both, past), ["*", "Future", "*"], schema) == [1, 0, None]
    assert assign(scores(past, both), ["Past", "Past"], schema) == [0, 1]
    assert assign(scores(), ["Past"], schema) == [None]


def test_the_usual_order_follows_the_schemas_counts(make):
    schema = make().schema
    counts = LabelCounts.in_order(schema.codes(["Opinion", "Past", "Future"]), len(schema.labels))
    schema = evolve(schema, data=evolve(schema.data, counts=counts))
    assert usual_order(["Future", "Past", "Opinion", "Past"], schema) == [2, 1, 3, 0]


def test_two_plans_arrange_one_sheet_differently_whatever_the_facts_order(scribe):
    first = scribe.generate("Oslo bank", "Past, Opinion, Future", facts=FACTS)
    second = scribe.generate("Oslo bank", "Future, Opinion, Past", facts=FACTS[::-1])
    assert first.sentences == second.sentences[::-1] == (PROSE[PAST], PROSE[OPINION], PROSE[FUTURE])
    assert first.extra["sources"] == [[1], [2], [0]]
    assert first.extra["flaws"] == first.extra["gaps"] == first.extra["unused_facts"] == []


def test_a_slot_that_no_fact_fits_is_a_gap_and_spare_facts_are_reported(scribe):
    document = scribe.generate("Oslo bank", "Past, Past, Opinion", facts=FACTS)
    assert document.sentences == (PROSE[PAST], None, PROSE[OPINION])
    assert (document.extra["stops"], document.extra["sources"]) == (["end", "gap", "end"], [[1], [], [2]])
    assert document.extra["gaps"] == [{"index": 1, "wants": "A fact for Past."}]
    assert document.extra["unused_facts"] == [FUTURE]


def test_with_no_plan_each_fact_gets_a_slot(scribe):
    document = scribe.generate(facts=FACTS)
    assert dict(zip(document.labels, document.sentences, strict=True)) == dict(
        zip(["Past", "Opinion", "Future"], PROSE.values(), strict=True)
    )
    assert [item.text for item in scribe.stream(facts=FACTS)] == document.texts


def test_a_free_plan_keeps_the_writers_order_and_a_repeated_fact_is_written_once(scribe):
    document = scribe.generate("Oslo bank", "*, *, *", facts=[FUTURE, FUTURE, PAST])
    assert document.sentences == (PROSE[FUTURE], PROSE[PAST], None)
    assert document.extra["sources"] == [[0, 1], [2], []]


def test_filling_in_leaves_out_facts_that_given_sentences_state(scribe):
    given = "In Oslo, the bank closed its bridge last year."
    prompt = Document("Oslo bank", "Past, Past, Future", [given, None, None], facts=[PAST, FUTURE])
    (document,) = scribe.generate_all([prompt], fill=True)
    assert document.sentences == (given, None, PROSE[FUTURE])
    assert document.extra["sources"] == [[0], [], [1]]


def test_a_record_used_as_a_prompt_keeps_nothing_stale_and_loses_nothing_of_the_users(scribe, make):
    prompt = Document("Oslo bank", "Past, Past", facts=FACTS, extra={"sources": ["an interview"]})
    (first,) = scribe.generate_all([prompt])
    (second,) = scribe.generate_all([evolve(first, labels="Future, Opinion", sentences=())])
    assert (second.extra["sources"], second.extra["gaps"], second.extra["unused_facts"]) == ([[0], [2]], [], [PAST])
    assert {name for name in second.extra if name.startswith("original")} == {"original_sources"}
    without_facts = make(generator="naive").generate_all([evolve(first, facts=()), evolve(prompt, facts=(), id=2)])
    assert not {"sources", "gaps", "unused_facts"} & set(without_facts[0].extra)
    assert without_facts[1].extra["sources"] == ["an interview"]


def test_what_fails_a_check_is_flagged(make_chat):
    document = make_chat(generator=Scribe("In 1999, near Paris,")).generate("Oslo bank", "Past", facts=FACTS)
    flaws = [entry["flaw"] for entry in document.extra["flaws"]]
    assert flaws == ["brings in the name 'Paris'", "brings in the figure 1999", "leaves out last year"]
    assert document.extra["stops"] == ["flawed"]


def test_an_edit_that_leaves_the_facts_is_dropped(make_chat):
    @frozen
    class Meddler(Editor):
        def edit_sentence(self, sentences, context):
            return [
                item.text.replace("Last year", "In 1999").replace("Next month", "Next month,") for item in sentences
            ]

    document = make_chat(generator=Scribe(), editor=Meddler()).generate("Oslo bank", "Past, Future", facts=FACTS)
    assert document.sentences == (PROSE[PAST], PROSE[FUTURE].replace("month", "month,"))
    assert [edit["index"] for edit in document.extra["edits"]] == [1]


def test_the_model_reads_only_its_own_fact(make_chat):
    pipeline = make_chat(generator="naive")
    row = Row(Document("Oslo bank", "Past, Future", facts=FACTS), 0, [PROSE[PAST]], sources=[[PAST], [FUTURE]])
    messages = pipeline.spec.layout.conversation(row, pipeline.context).messages
    assert messages[-1]["content"].endswith(FUTURE)
    assert "Oslo" not in json.dumps(messages)


def test_a_word_from_the_prompts_examples_is_flagged(make_chat):
    document = make_chat(generator=Scribe("Last year at the zoo")).generate("Oslo bank", "Past", facts=FACTS)
    assert document.extra["flaws"] == [{"index": 0, "flaw": "borrows from an example: zoo"}]


def test_a_layout_that_cannot_show_facts_is_refused(make):
    with pytest.raises(InputError, match="the layout 'plain' cannot show them"):
        make(generator="naive").generate("Oslo bank", facts=FACTS)


def test_with_no_discriminator_facts_are_taken_in_order(make_chat, own_schema, capsys):
    shutil.rmtree(own_schema / "models")
    pipeline = make_chat(schema=str(own_schema), generator=Scribe())
    assert pipeline.generate("Oslo bank", "Past, Future", facts=FACTS).sentences == (PROSE[FUTURE], PROSE[PAST])
    assert pipeline.generate("Oslo bank", facts=FACTS).labels == ("*", "*", "*")
    assert capsys.readouterr().err.count("in the order given") == 1


def test_the_command_shows_gaps_flags_and_unused_facts(cli, make_chat, tmp_path):
    spec = make_chat(generator={"use": "naive", "retries": 0, "max_tokens": 6}).spec.to_json()
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    (tmp_path / "notes.md").write_text(f"- {PAST}\n- {FUTURE}\n")
    command = ["generate", "Oslo bank", "--spec", tmp_path / "spec.json", "--plan", "Past, Past, Opinion"]
    command += ["--facts", tmp_path / "notes.md", "--fact", OPINION]
    shown = cli(*command)
    assert shown.out.splitlines()[3] == "[Past] (No fact fits. Wanted: A fact for Past.)"
    assert "Check this sentence: it " in shown.err
    assert f"no place for:\n  {FUTURE}" in shown.err
    assert "from your facts" in shown.err
    assert "invented" not in shown.err
    assert '1 in "gaps", 1 in "unused_facts"' in cli(*command, "--output", tmp_path / "out.jsonl").err
    assert read_documents(tmp_path / "out.jsonl")[0].facts == (PAST, FUTURE, OPINION)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--input", "a", "--output", "b", "--fact", "x"], "each prompt has its own"), (["A", "--fact", " "], "is empty")],
)
def test_facts_that_would_have_no_effect_are_refused(cli, arguments, message):
    result = cli("generate", *arguments)
    assert result.status != 0
    assert message in result.err
