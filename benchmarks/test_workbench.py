"""The workbench with its models loaded: labelling an article, and rewriting one of its sentences."""

import itertools

import pytest
from fastapi.testclient import TestClient

from sctg.core import Document, Registry, Schema
from sctg.core.pipeline import Rewriter, restored
from sctg.workbench.app import make_app
from sctg.workbench.desk import Desk
from sctg.workbench.engines import Engines

EXAMPLES = [example for label in Schema.load("van-dijk").data.labels for example in label.examples]
SENTENCES = list(itertools.islice(itertools.cycle(EXAMPLES), 40))
HEADLINE = "Ferry crews walk out"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("drafts"), Engines(None, None, Registry()))
    yield desk
    desk.worker.close()


@pytest.mark.benchmark(group="labelling 40 sentences")
@pytest.mark.parametrize("method", ["label_scores", "document_scores"])
def test_one_reader_pass(benchmark, desk, method):
    """`label_scores` is the reader that steers. Roles come from `document_scores`: the schema's labeller, if any."""
    pipeline = desk.engines.pipeline(desk.engines.default)
    arguments = [Document(HEADLINE, sentences=SENTENCES)], pipeline.context
    benchmark.pedantic(getattr(pipeline.spec.discriminator, method), arguments, rounds=3, warmup_rounds=1)


@pytest.mark.benchmark(group="labelling 40 sentences")
def test_from_pasted_text_to_saved_roles(benchmark, desk):
    client, count = TestClient(make_app(desk), base_url="http://127.0.0.1"), itertools.count()

    def paste():
        text = f"{HEADLINE} {next(count)}\n\n{' '.join(SENTENCES)}"  # a text that was read before would cost nothing
        (name,) = client.post("/api/open?name=a.txt&schema=van-dijk", content=text).json()["ids"]
        return client.post(f"/api/drafts/{name}/read").json()["draft"]["plans"][0]["lines"]

    lines = benchmark.pedantic(paste, rounds=3, warmup_rounds=1)
    assert len([line for line in lines if line["reading"]]) == 40


@pytest.mark.benchmark(group="a version of sentence 39")
@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_rewrite(benchmark, make, cache):
    generator = {"use": "naive", "max_tokens": 16, "retries": 0}
    model = {"name": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    pipeline = make({"model": model, "layout": "instruct", "generator": generator})
    manuscript, warm = restored(Document(HEADLINE, sentences=SENTENCES), pipeline.schema), Rewriter(pipeline)
    warm.versions(manuscript, 37, count=1)
    benchmark.pedantic(lambda: (warm if cache == "warm" else Rewriter(pipeline)).versions(manuscript, 38, count=1))
