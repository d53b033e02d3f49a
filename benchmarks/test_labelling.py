"""`label` on a 40-sentence article: the labeller, beside one pass of the discriminator's reader."""

import pytest

from sctg.core import Document

SENTENCE = (
    "The port authority said on Tuesday that crane number {} would stay closed until engineers had checked its cables."
)
ARTICLE = Document("Port closes after crane collapse", sentences=[SENTENCE.format(number) for number in range(40)])


@pytest.mark.benchmark(group="labelling 40 sentences")
@pytest.mark.parametrize("method", ["document_scores", "label_scores"], ids=["labeller", "reader"])
def test_labelling(benchmark, make, method):
    pipeline = make({"generator": "dpc", "model": {"precision": "fp32"}})
    score = getattr(pipeline.spec.discriminator, method)
    (scores,) = benchmark.pedantic(score, ([ARTICLE], pipeline.context), rounds=5, warmup_rounds=1)
    assert len(scores) == 40
