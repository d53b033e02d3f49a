"""Documents from a served model."""
# ruff: noqa: F811 (fixtures are imported)

import threading

import pytest
import toy
from attrs import frozen
from servers import KEY, MOCK, completion, events, failure, mock, toy_sentence  # noqa: F401
from studies import wait_for

from sctg.core import Conversation, Document, InputError, Pipeline, write_documents
from sctg.core.errors import Stopped
from sctg.core.pipeline.asking import ask
from sctg.core.pipeline.writing import Writer
from sctg.core.store.options import merge
from sctg.plugins.generators.naive import Naive

GOOD = "The council closed the bridge in Oslo last year."


@pytest.fixture
def spec(world, mock):
    reader = {"use": "sequential", "reader": str(world.root / "gpt2")}
    own = {"model": MOCK, "layout": "instruct", "generator": "naive", "discriminator": reader}
    return {"schema": world.spec["schema"], **own}


@pytest.fixture
def served(world, spec):
    return lambda **changes: Pipeline(merge(spec, changes), models=world.models)


def prompts(count, plan=("Past", "Future")):
    return [Document(f"Oslo story {number}", plan, id=number) for number in range(count)]


def test_a_document_is_written_one_request_a_sentence(served, mock):
    mock.script(f"Sure! Here is the sentence: **{GOOD}** It was old.")
    pipeline = served(generator={"temperature": 0.3, "max_tokens": 40}, model={"reasoning": "none"})
    document = pipeline.generate("Oslo bridge", ["Past", "Future"])
    assert (document.texts[0], document.extra["stops"]) == (GOOD, ["end", "end"])
    body = mock.requests[1].body
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
    assert (body["messages"][2]["content"], "future" in body["messages"][3]["content"]) == (GOOD, True)
    assert (body["temperature"], body["max_tokens"], body["reasoning_effort"]) == (0.3, 40, "none")
    assert pipeline.context.usage == {"requests": 2, "prompt tokens": 100, "completion tokens": 20, "kept tokens": 15}
    assert Pipeline(document.extra["spec"]).spec == pipeline.spec


def test_seeds_depend_on_the_document_and_never_on_the_batch(served):
    texts = [
        [document.texts for document in served().generate_all(prompts(3), seed, size)]
        for seed, size in [(0, 3), (0, 1), (1, 3)]
    ]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(("setting", "expected"), [("", 16), ("4", 4)])
def test_requests_are_under_way_together_up_to_the_limit(served, mock, monkeypatch, setting, expected):
    monkeypatch.setenv("MOCK_CONCURRENCY", setting)
    together = threading.Barrier(expected, timeout=20)
    mock.answer = lambda request: (together.wait(), GOOD)[1]
    assert len(served().generate_all(prompts(16, ["Past"]))) == 16
    assert mock.most_in_flight == expected


def test_a_slow_document_holds_up_no_other(served, mock):
    released = threading.Event()
    mock.answer = lambda request: ("story 0" in str(request.body) and released.wait(20), toy_sentence(request))[1]
    pipeline, order = served(), []
    for manuscript, _, _ in Writer(pipeline.context).write([pipeline.manuscript(prompt) for prompt in prompts(2)]):
        order.append(manuscript.prompt.id)
        if not manuscript.unwritten:
            released.set()
    assert order == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("bad", "stop"),
    [
        (completion("The council closed the old bridge and", "length"), "length"),
        ("I'm sorry, but I cannot write that for you.", "flawed"),
        ("Read all about it at https://example.org today.", "flawed"),
    ],
)
def test_a_bad_sentence_is_asked_for_again_and_marked_if_it_stays(served, mock, bad, stop):
    mock.script(bad, "", GOOD, bad, bad)
    pipeline = served(generator={"retries": 1})
    assert list(pipeline.generate("Oslo", ["Past"]).texts) == [GOOD]
    assert len({request.body["seed"] for request in mock.requests}) == 3
    assert pipeline.generate("Oslo", ["Past"]).extra["stops"] == [stop]


def test_a_reply_that_is_cut_after_its_first_sentence_will_do(served, mock):
    mock.script(completion(f"{GOOD} It had", "length"))
    assert served().generate("Oslo", ["Past"]).extra["stops"] == ["end"]
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (completion("", "length", reasoning="Let me think"), "96 tokens on thinking. Set model.reasoning"),
        (completion("<think>Let me think", "length"), "on thinking"),
        (completion(None, "content_filter"), "no text in 4 replies, since the server's content filter"),
        (failure(400, "the prompt is too long"), "Oslo.*answered 400: the prompt is too long"),
    ],
)
def test_a_document_that_gets_no_text_is_named_with_the_cause(served, mock, answer, cause):
    mock.answer = lambda request: answer
    with pytest.raises(InputError, match=cause):
        served().generate_all([Document("Oslo", ["Past"], id="Oslo")])


def test_a_long_document_keeps_its_headline_in_the_window(served, mock):
    document = served(layout={"window": 300}, generator={"retries": 0}).generate("Oslo bridge", ["Past"] * 40)
    sent = [" ".join(message["content"] for message in request.body["messages"]) for request in mock.requests]
    assert all("Oslo bridge" in text and len(text) < 900 for text in sent)
    assert document.texts[-2] in sent[-1]


def test_the_chat_layout_goes_on_from_its_reply_even_if_the_server_echoes_it(served, mock):
    second = "Critics said the plan was a poor idea."
    mock.script(f"Oslo bridge\n\n{GOOD}", f"Oslo bridge\n\n{GOOD} {second} It stays shut.")
    assert list(served(layout="chat").generate("Oslo bridge", ["Past", "Opinion"]).texts) == [GOOD, second]
    _, reply, request = mock.requests[1].body["messages"]
    assert (reply, request["role"]) == ({"role": "assistant", "content": f"Oslo bridge\n\n{GOOD}"}, "user")


@frozen
class Steered(Naive):
    def rescore(self, step, candidates, logp):
        return -logp


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        *(({"generator": name}, f"'{name}' needs the model's logits") for name in ("dpc", "hsc", "prompt")),
        ({"generator": {"use": "best-of", "generator": "dpc"}}, "generator.generator: 'dpc' needs the model's logits"),
        ({"generator": Steered()}, "needs the model's logits"),
        ({"generator": {"top_k": 200}}, "'top_k' needs a local model.*only temperature, max_tokens, retries"),
        ({"layout": "plain"}, "the layout 'plain' gives a model bare tokens"),
        ({"metrics": [{"use": "perplexity", "model": None}]}, "needs the model's logits"),
        ({"model": {"name": ""}}, "needs its 'name'"),
        ({"model": {"precision": "int8"}}, "its server decides"),
        ({"model": {"server": "https://example.org/v1"}}, "'server' is one word"),
    ],
)
def test_what_a_server_cannot_do_is_refused_before_any_request(served, mock, changes, cause):
    with pytest.raises(InputError, match=cause):
        served(**changes).generate("Oslo", ["Past"])
    assert mock.requests + mock.listings == []


@pytest.mark.parametrize("name", ["folder", "../../x", "/", "openai-community/gpt2"])
def test_a_served_name_means_nothing_on_this_machine(spec, mock, tmp_path, name):
    (tmp_path / "folder").mkdir()
    pipeline = Pipeline(merge(spec, {"model": {"name": name}}), base=tmp_path)
    assert pipeline.fingerprint and pipeline.generate("Oslo", ["Past"]).extra["spec"]["model"]["name"] == name
    assert mock.requests[0].body["model"] == name
    assert [key[0] for key in pipeline.context.models] == ["served"]


def test_best_of_steers_a_model_that_ignores_the_roles(served, mock):
    def hits(pipeline):
        documents = pipeline.generate_all(prompts(4, toy.PLAN))
        labelled = pipeline.label(Document(sentences=document.texts) for document in documents)
        return sum(found == wanted for item in labelled for found, wanted in zip(item.labels, toy.PLAN, strict=True))

    alone, best = served(), served(generator={"use": "best-of", "n": 8})
    assert hits(alone) + 6 <= hits(best)
    assert alone.context.usage["requests"] + best.context.usage["requests"] == len(mock.requests)
    assert not any("n" in request.body for request in mock.requests)  # which many servers ignore


def test_an_editor_and_metrics_work_on_served_text(served, world):
    editor = {"use": "mice", "discriminator": {"reader": str(world.root / "gpt2")}}
    metrics = ["label-accuracy", {"use": "perplexity", "model": str(world.root / "gpt2")}]
    documents = served(editor=editor, metrics=metrics).generate_all(prompts(2))
    assert [(len(item.texts), len(item.extra["metrics"])) for item in documents] == [(2, 2)] * 2


def test_a_sentence_that_departs_from_its_fact_is_asked_for_again(served, mock):
    mock.script("The council closed the bridge in Oslo last year, said Maria Holm.", GOOD)
    document = served().generate("Oslo bridge", ["*"], facts=["council closed bridge in Oslo last year"])
    assert (list(document.texts), document.extra["flaws"]) == ([GOOD], [])
    assert "council closed bridge in Oslo" in mock.requests[0].body["messages"][-1]["content"]


def test_a_watcher_sees_the_text_and_can_stop_a_request_that_hangs(served, mock):
    mock.script(events("Sure! ", GOOD))
    pipeline, seen = served(), []
    list(
        Writer(pipeline.context).write([pipeline.manuscript(*prompts(1, ["Past"]))], lambda _, text: seen.append(text))
    )
    assert seen[-1] == GOOD

    def stop(row, text):
        raise Stopped

    mock.answer = lambda request: mock.closing.wait(30) and None
    with pytest.raises(Stopped):
        list(Writer(pipeline.context).write([pipeline.manuscript(*prompts(1))], stop))


def test_a_question_gets_the_first_line_unchecked(served, mock):
    mock.script('Sure! Here are some:\n\n1. "ferries stop"\n2. Wages rise')
    assert ask(served(), [Conversation([{"role": "user", "content": "A headline, please."}])]) == ["Ferries stop"]


def test_a_server_that_dies_loses_no_finished_document(cli, spec, mock, tmp_path):
    write_documents(tmp_path / "in.jsonl", prompts(6))
    spec |= {"generator": {"use": "naive", "retries": 0}}
    command = ["generate", "--spec", toy.save_json(tmp_path / "spec.json", spec), "--input", tmp_path / "in.jsonl"]

    def dying(request):
        if "story 4" not in str(request.body):
            return toy_sentence(request)
        wait_for(lambda: len(mock.requests) > 10)  # the two sentences of each of the other five
        return None

    mock.answer = dying
    died = cli(*command, "--output", tmp_path / "out.jsonl")
    assert (died.status, "cannot be reached" in died.err) == (1, True)
    mock.requests, mock.answer = [], toy_sentence
    assert cli(*command, "--output", tmp_path / "out.jsonl").status == 0
    assert mock.requests and all("story 4" in str(request.body) for request in mock.requests)
    cli(*command, "--output", tmp_path / "whole.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == (tmp_path / "whole.jsonl").read_text()
    assert KEY not in (tmp_path / "out.jsonl").read_text()
