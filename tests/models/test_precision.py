import pytest
import torch

from sctg.core import DecodeState, InputError
from sctg.core.models import precision, quicken
from sctg.core.models.support import check_support


def test_a_precision_past_the_limit_is_never_used(lm, monkeypatch):
    monkeypatch.setattr(precision, "KL_LIMIT", -1)
    assert precision.resolve_precision(lm, "auto") == "fp32"
    with pytest.raises(InputError, match="bf16 distorts"):
        precision.resolve_precision(lm, "bf16")


@pytest.mark.parametrize("family", ["gpt2", "llama", "gptj"])
def test_int8_is_near_fp32_and_never_loads_it(model_of, family):
    lm, rows = model_of(family), {"long": list(range(260, 300)), "one token": [270], "two": [0, 300]}
    check_support(lm)
    precision.resolve_precision(lm, "int8")
    state = DecodeState(lm, 3, "int8", layers=[2])
    found, hidden = state.sync(rows), state.last_hidden
    changes = state.no_changes([2], window=4)
    (gradient,) = torch.autograd.grad(state.perturbed(changes)[0][:, 7].sum(), changes[2][1])
    surprisals = state.surprisals("two", [0, 301, 302], 2)
    assert "module" not in vars(lm)

    exact = DecodeState(lm, 3, layers=[2])
    assert precision.is_faithful(exact.sync(rows), found)
    (true_gradient,) = torch.autograd.grad(exact.perturbed(changes)[0][:, 7].sum(), changes[2][1])
    assert (gradient - true_gradient).norm() < 0.1 * true_gradient.norm()
    assert (hidden - exact.last_hidden).norm() < 0.1 * hidden.norm()
    torch.testing.assert_close(surprisals, lm.surprisals([[0, 301, 302]], [2])[0], atol=0.2, rtol=0)


def test_a_document_in_int8_is_exactly_the_same_alone_and_in_a_batch(lm):
    def logits(documents):
        state = DecodeState(lm, 6, "int8")
        state.sync({(name, 0): [0, *range(300, 340), *range(name, 2 * name)] for name in documents})
        for name in documents:
            state.fork((name, 0), (name, 1))
        for token in range(260, 275):
            found = state.sync({key: [*state.tokens(key), token + key[1]] for key in sorted(state.keys)})
        return found

    assert torch.equal(logits([10, 20, 60]), torch.cat([logits([name]) for name in (10, 20, 60)]))


def test_packed_weights_are_kept_and_made_again_when_damaged_or_stale(model_of, monkeypatch, tmp_path):
    monkeypatch.setenv("SCTG_CACHE", str(tmp_path))
    packed, pack = [], quicken.FastLinear.pack.__func__
    monkeypatch.setattr(quicken.FastLinear, "pack", classmethod(lambda *args: packed.append(1) or pack(*args)))

    def run():
        packed.clear()
        return DecodeState(model_of("llama"), 1, "int8").sync({0: [0, 300, 301]}), len(packed)

    first, layers = run()
    assert layers == 3 * 4 + 1
    again, count = run()
    assert count == 0 and torch.equal(again, first)
    damaged = next(tmp_path.rglob("lm_head.safetensors"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    again, count = run()
    assert count == 1 and torch.equal(again, first)
    monkeypatch.setattr("sctg.core.models.kept.file_digest", lambda path: "other code")
    assert run()[1] == layers


def test_a_cache_folder_that_cannot_be_written_is_done_without(lm, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCTG_CACHE", str(tmp_path / "file"))
    assert precision.resolve_precision(lm, "auto") == "int8"
