"""What a comparison costs beyond the writing itself."""

import json
import tracemalloc

import pytest
from attrs import evolve

from sctg.core import write_documents
from sctg.study import Study


def study_of(folder, documents, pipelines):
    write_documents(folder / "prompts.jsonl", documents)
    spec = {"prompts": "prompts.jsonl", "base": {"metrics": ["sentence-length"]}, "pipelines": pipelines}
    (folder / "study.json").write_text(json.dumps(spec))
    return Study(folder / "study.json")


def test_overhead(benchmark, prompts, tmp_path):
    """Everything but writing, with models loaded: checks, keys, files, intervals, tables and the report."""
    study = study_of(tmp_path, prompts, {"naive": {"generator": "naive"}, "dpc": {"generator": "dpc"}})
    for pipeline in study.pipelines.values():
        pipeline.evaluate([pipeline.generate("Warm-up", pipeline.schema.steerable[:1])])
    benchmark.pedantic(study.run, [tmp_path / "run"])
    writing = sum(item["seconds"] for item in json.loads((tmp_path / "run/results.json").read_bytes())["pipelines"])
    benchmark.extra_info["share added"] = benchmark.stats.stats.min / writing - 1


@pytest.mark.parametrize("count", [200, 2000])
def test_scaling(benchmark, prompts, tmp_path, count):
    """With `reference`, which writes nothing, all that is left is the runner."""
    texts = [f"{prompt.headline} today." for prompt in prompts[:8]]
    documents = [evolve(prompts[number % len(prompts)], id=number, sentences=texts) for number in range(count)]
    study = study_of(tmp_path, documents, {"human": {"generator": "reference"}})
    study.run(tmp_path / "warm-up")
    benchmark.pedantic(study.run, [tmp_path / "run"])
    tracemalloc.start()
    study.run(tmp_path / "traced")
    benchmark.extra_info["peak MB"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    benchmark.extra_info["report kB"] = (tmp_path / "run/report.html").stat().st_size / 1e3
