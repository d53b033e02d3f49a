import shutil
from itertools import chain, product

import pytest
import torch
import toy
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from sctg.core import Document, InputError, train
from sctg.plugins.discriminators.labeller.labeller import labeller_needs, labeller_scores
from sctg.plugins.discriminators.labeller.linear import LinearChain
from sctg.plugins.discriminators.labeller.reader import passages


@pytest.fixture(scope="module")
def trained(world, tmp_path_factory):
    """A copy of the toy schema with a labeller, and the labeller's figures."""
    folder = shutil.copytree(world.root / "toy", tmp_path_factory.mktemp("labeller") / "toy")
    options = {"backbone": str(world.root / "bert"), "layer": 1, "members": 2, "width": 32, "learning_rate": 0.01}
    options |= {"linear_below": 0}
    corpus, validation = world.root / "train.jsonl", world.root / "validation.jsonl"
    return folder, train({"use": "labeller", **options}, folder, [corpus], validation=validation)


def test_the_stored_labeller_gives_the_labels_that_its_figures_count(trained, make):
    folder, figures = trained
    context, documents = make(schema=str(folder)).context, toy.corpus(12, seed=1)
    scores = torch.cat(labeller_scores(documents, context))
    truth = torch.tensor([code for document in documents for code in context.schema.codes(document.labels)])
    accuracy = float((scores.argmax(-1) == truth).float().mean())
    assert accuracy == pytest.approx(figures["validation"]["text alone"]["micro"], abs=0.02)
    assert accuracy > 0.85
    torch.testing.assert_close(scores.exp().sum(-1), torch.ones(len(truth)))


def test_scores_depend_on_neither_labels_nor_gaps_nor_other_documents(trained, make):
    context, (first, second) = make(schema=str(trained[0])).context, toy.corpus(2, seed=3)
    (alone,) = labeller_scores([first], context)
    gapped = evolve(first, labels=(), sentences=[None, *first.sentences])
    assert torch.equal(labeller_scores([second, gapped], context)[1], alone)


@pytest.mark.parametrize("sentences", [[], ["Short."], ["The bank closed it. " * 90, "Yes."], ["It will open."] * 150])
def test_every_sentence_gets_a_row_however_long_the_document(trained, make, sentences):
    (scores,) = labeller_scores([Document("", sentences=sentences)], make(schema=str(trained[0])).context)
    assert scores.shape == (len(sentences), 4)
    assert scores.isfinite().all()


def test_a_schema_without_one_is_told_how_to_train_it(make):
    with pytest.raises(InputError, match="sctg train labeller --schema"):
        labeller_needs(make().context)


@given(st.lists(st.lists(st.integers(0, 9), max_size=90), max_size=12), st.integers(1, 80))
def test_passages_hold_every_token_once_and_fit(sentences, room):
    found = list(passages(sentences, room))
    assert list(chain(*found)) == list(chain(*sentences))
    assert max(map(len, found)) <= room


def test_label_uses_the_labeller_unless_the_spec_chose_a_reader(world, trained, make):
    documents = toy.corpus(1, seed=3)
    usual = make(schema=str(trained[0]))
    chosen = make(schema=str(trained[0]), discriminator={"reader": str(world.root / "gpt2")})
    (expected,) = labeller_scores(documents, usual.context)
    assert torch.equal(usual.label_scores(documents)[0], expected)
    assert not torch.allclose(chosen.label_scores(documents)[0], expected)


def test_the_chain_gives_the_marginals_of_every_label_sequence():
    torch.manual_seed(0)
    model, vectors = LinearChain(5, 3).requires_grad_(False), torch.randn(4, 5)
    for parameter in model.parameters():
        parameter.normal_()
    scores, transitions, weights = model._scores(vectors), model._transitions(4), torch.zeros(4, 3)
    for path in map(list, product(range(3), repeat=4)):
        weights[range(4), path] += (scores[range(4), path].sum() + transitions[path[:-1], path[1:]].sum()).exp()
    torch.testing.assert_close(model(vectors).exp(), weights / weights.sum(1, keepdim=True))


def test_real_documents_overrule_the_order_of_the_labels():
    model, blank = LinearChain(2, 3), torch.zeros(3, 2)
    assert model(blank).argmax(-1).tolist() == [0, 1, 2]
    model.learn([blank] * 30, [torch.tensor([2, -1, 0])] * 30, [True] * 30)
    assert model(blank).argmax(-1).tolist()[::2] == [2, 0]
