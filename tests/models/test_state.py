import pytest
import torch
import transformers

from sctg.core import DecodeState, InputError
from sctg.core.decoding.loop import top_tokens
from sctg.core.models import LanguageModel, PlainText, load_tokenizer, precision
from sctg.core.models.kernels import Int8Linear


@pytest.fixture(params=["gpt2", "llama"])
def lm(request, world):
    return LanguageModel(str(world.root / request.param))


def uncached(lm, *sequences):
    return torch.stack([lm.module(torch.tensor([tokens])).logits[0, -1] for tokens in sequences])


def close(one, other):
    torch.testing.assert_close(one, other, atol=1e-4, rtol=1e-4)


def test_cached_and_batched_equals_uncached_and_alone(lm):
    short, long = (
        PlainText(lm).headline_tokens("Storm hits"),
        PlainText(lm).headline_tokens("council weighs plan " * 10),
    )
    state = DecodeState(lm, 2, layers=[1, 2])
    close(state.sync({"short": short, "long": long}), uncached(lm, short, long))
    close(state.step([300, 301]), uncached(lm, [*short, 300], [*long, 301]))
    close(state.hidden("short"), lm.hidden_states([*short, 300], [1, 2]))


def test_rewinding_forking_pausing_and_freeing_rows(lm):
    state, one, other = DecodeState(lm, 3), list(range(260, 280)), list(range(300, 309))
    state.sync({"a": one, "b": other})
    edited = [*one[:5], 333, 334]
    close(state.sync({"a": edited, "b": other}), uncached(lm, edited, other))
    state.fork("b", "c")
    close(state.sync({"c": [*other, 270]}), uncached(lm, [*other, 270]))
    state.keep({"a", "b"})
    close(
        state.sync({"b": [*other, 271], "d": [0], "a": [*edited, 272]}),
        uncached(lm, [*other, 271], [0], [*edited, 272]),
    )
    close(state.surprisals("a", one, 4), lm.surprisals([one], [4])[0])


def test_the_cache_grows(lm, monkeypatch):
    monkeypatch.setattr("sctg.core.models.state._ROOM", 8)
    state, tokens = DecodeState(lm, 1, layers=[1]), list(range(260, 280))
    state.sync({0: tokens[:8]})
    close(state.sync({0: tokens}), uncached(lm, tokens))


def test_the_differentiable_step_has_true_gradients_and_leaves_the_cache_alone(lm):
    state, rows = DecodeState(lm, 2, layers=[2]), {"a": list(range(260, 270)), "b": [0, 300]}
    plain = state.sync(rows).clone()
    changes = state.no_changes([1, 2], window=4)
    logits, hidden = state.perturbed(changes)
    close(logits, plain)
    close(hidden, state.last_hidden)
    values = changes[1][1]
    (gradient,) = torch.autograd.grad(logits[:, 7].sum(), values)
    with torch.no_grad():
        values += 0.01 * gradient / gradient.norm()
        rise = state.perturbed(changes)[0][:, 7].sum() - plain[:, 7].sum()
    assert float(rise) == pytest.approx(0.01 * float(gradient.norm()), rel=0.05)
    close(state.step([280, 281]), uncached(lm, [*rows["a"], 280], [*rows["b"], 281]))


def test_top_tokens_is_topk():
    logits = torch.randn(3, 50_257, generator=torch.Generator().manual_seed(0))
    logits[0, -1] = 9
    assert all(map(torch.equal, top_tokens(logits, 200), logits.topk(200)))


def test_a_precision_past_the_limit_is_never_used(lm, monkeypatch):
    monkeypatch.setattr(precision, "KL_LIMIT", -1)
    assert precision.resolve_precision(lm, "auto") == "fp32"
    with pytest.raises(InputError, match="bf16 distorts"):
        precision.resolve_precision(lm, "bf16")


@pytest.mark.parametrize("family", ["rwkv", "mamba", "bloom"])
def test_a_model_that_cannot_use_the_cache_is_refused(world, make, tmp_path, family):
    tokenizer = load_tokenizer(str(world.root / "gpt2"))
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), hidden_size=16, num_hidden_layers=2)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot be stepped from a key-value cache"):
        make(generator="naive", model={"name": str(tmp_path)}).generate("Oslo", ["Past"])


def test_int8_survives_inputs_that_lean_far_below_zero():
    """As GPT-2's do some 450 tokens into a document."""
    if not precision._supported("int8", torch.device("cpu")):
        pytest.skip("needs int8 kernels")
    weight, inputs = torch.ones(4, 64), torch.zeros(1, 64)
    inputs[0, 0] = -8
    layer = Int8Linear(weight, None, torch.stack([torch.ones(64), -torch.ones(64)]))
    torch.testing.assert_close(layer(inputs), inputs @ weight.T, atol=0.1, rtol=0)
