import pytest
import torch
import transformers

from sctg.core import Document, InputError
from sctg.plugins.metrics.entailment import base
from sctg.plugins.metrics.entailment.consistency import Consistency
from sctg.plugins.metrics.entailment.faithfulness import Copied, FactsUsed, Faithfulness, Invented


@pytest.fixture
def model(world):
    return str(world.root / "entailment")


@pytest.fixture
def by_words(monkeypatch):
    """In place of the model: a text entails its own words, and "open" contradicts "shut"."""

    def chances(self, pairs, relation):
        def holds(premise, hypothesis):
            if relation == "contradiction":
                return "shut" in premise and "open" in hypothesis
            return set(hypothesis.lower().replace(".", "").split()) <= set(premise.lower().replace(".", "").split())

        return {pair: float(holds(*pair)) for pair in pairs}

    monkeypatch.setattr(base._Model, "chances", chances)


def measured(make, metric, *documents):
    pipeline = make(metrics=[metric])
    evaluated = pipeline.evaluate(documents)
    return pipeline.summary(evaluated)[metric.use], evaluated[0].extra["metrics"][metric.use]["sentences"]


def test_verdicts_are_the_exact_models_on_each_pair_alone(make, model):
    pairs = [("The bank closed." + " In Oslo." * size, "Experts said so." * (1 + size % 3)) for size in range(12)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    module = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    with torch.no_grad():
        exact = {
            pair: float(module(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0, 2]) for pair in pairs
        }
    threshold = sum(sorted(exact.values())[5:7]) / 2
    found = Consistency(model=model).holding("entailment", pairs, threshold, make().context)
    assert found == {pair for pair in pairs if exact[pair] > threshold}


def test_a_text_too_long_for_the_model_is_still_measured(make, model):
    value, _ = measured(make, Consistency(model=model, threshold=1), Document("Bank", sentences=["The bank. " * 400]))
    assert value == 1


def test_a_model_of_other_classes_is_refused(make, world):
    with pytest.raises(InputError, match="no classes 'entailment' and 'contradiction'"):
        measured(make, Consistency(model=str(world.root / "bert")), Document("Bank", sentences=["It closed."]))


def test_consistency_holds_a_sentence_to_the_headline_and_earlier_text(make, model, by_words):
    texts = ["The port is shut.", None, "The port is open."]
    assert measured(make, Consistency(model=model), Document("", sentences=texts)) == (0, [None, None, 0])
    assert measured(make, Consistency(model=model, earlier=0), Document("Port", sentences=texts)) == (1, [1, None, 1])
    assert measured(make, Consistency(model=model, earlier=0), Document("Port shut", sentences=texts))[0] == 0.5


def test_support_and_use_may_rest_on_several_pieces(make, model, by_words):
    texts = ["The crews left the port.", "The crews left and the talks failed.", "The mayor wept."]
    facts = ["the crews left", "and the talks failed", "the talks failed and the mayor wept", "the ferry sank"]
    drafts = Document("Port", sentences=texts, facts=facts[:2]), Document("No facts", sentences=texts)
    assert measured(make, Faithfulness(model=model), *drafts) == (pytest.approx(2 / 3), [1, 1, 0])
    assert measured(make, FactsUsed(model=model), Document("Port", sentences=texts, facts=facts), drafts[1])[0] == 0.75


def test_invented_names_and_figures_and_copies_are_counted(make):
    texts = [
        "Seven crews left Oslo on Monday.",
        "Some 70 crews left Oslo.",
        "The crews spoke to Angela Merkel.",
        "Talks failed in Oslo.",
    ]
    draft = Document("Oslo strike", sentences=texts, facts=["7 crews left Monday", "talks failed in Oslo"])
    assert measured(make, Copied(), draft) == (0.25, [0, 0, 0, 1])
    pytest.importorskip("en_core_web_sm")
    assert measured(make, Invented(), draft) == (0.5, [0, 1, 1, 0])
