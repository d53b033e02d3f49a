import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from sctg.core.models.attention import Gathering, InPlace
from sctg.core.models.compiled import launch, linear
from sctg.core.models.compiled.softmax import surprisals
from sctg.core.models.kernels import Int8Linear


def int8_layer(weight, samples, bias=None):
    return Int8Linear(Int8Linear.pack(weight, bias, samples), lambda: weight)


def is_near(found, exact):
    return found.shape == exact.shape and ((found - exact).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_int8_survives_spikes_and_keeps_rows_apart():
    weight, inputs = torch.randn(48, 256), torch.randn(9, 256)
    layer = int8_layer(weight, torch.randn(50, 256))
    inputs[0] *= 1000
    inputs[1, 7] = -300
    assert is_near(layer(inputs), inputs @ weight.T)
    assert not int8_layer(weight, torch.zeros(2, 256))(torch.zeros(1, 256)).any()
    assert torch.equal(layer(inputs[3:4]), layer(inputs)[3:4])


@pytest.mark.parametrize("outputs, channels", [(33, 7), (64, 30), (301, 100)])
def test_int8_takes_any_shape(outputs, channels):
    weight, bias = torch.randn(outputs, channels), torch.randn(outputs)
    layer = int8_layer(weight, torch.randn(50, channels), bias)
    for rows in 0, 1, 2, 5, 8, 19:
        inputs = torch.randn(channels, rows).T
        assert is_near(layer(inputs), inputs @ weight.T + bias)
    with pytest.raises(RuntimeError, match=f"{channels} channels was given 3"):
        layer(torch.zeros(1, 3))


@pytest.mark.parametrize("how", ["LAYER_NORM", "RMS_NORM", "GELU", "SILU_GATE"])
def test_a_fused_layer_does_what_the_modules_would(how):
    norm = {"LAYER_NORM": nn.LayerNorm(64), "RMS_NORM": LlamaRMSNorm(64)}.get(how)
    for parameter in norm.parameters() if norm else ():
        parameter.normal_()
    before = norm or (nn.GELU("tanh") if how == "GELU" else lambda both: nn.SiLU()(both[:, :64]) * both[:, 64:])
    weight, inputs = torch.randn(40, 64), 1 + 3 * torch.randn(50, 128 if how == "SILU_GATE" else 64)
    fused = int8_layer(weight, before(inputs)).fused(getattr(linear, how), norm)
    inputs[0, :2], residual = torch.tensor([100, -100]), torch.randn(50, 40)
    assert is_near(fused(inputs), before(inputs) @ weight.T)
    torch.testing.assert_close(fused(inputs, residual), fused(inputs) + residual)


# In the last product, every input and every weight is as large as it can be, which must not overflow AVX2's 16 bits.
_PRODUCTS = """
import sys, torch
from safetensors.torch import save_file
from sctg.core.models.kernels import Int8Linear
def product(weight, samples, inputs):
    return Int8Linear(Int8Linear.pack(weight, None, samples), None)(inputs)
torch.manual_seed(0)
spike, ones = torch.eye(64)[:1].repeat(16, 1), torch.ones(1, 64)
found = {"random": product(torch.randn(70, 96), torch.randn(9, 96), torch.randn(13, 96))}
save_file(found | {"largest": product(spike, torch.cat([ones, -ones]), spike)}, sys.argv[1])
"""


@pytest.mark.skipif("+avx2" not in launch.FEATURES, reason="needs an x86 processor with AVX2")
def test_older_processors_give_the_same_products(tmp_path):
    processors = {"own": {}, "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}}
    if "+avxvnni" in launch.FEATURES.split(","):
        processors["vnni"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+avxvnni"}
    processors["oldest"] = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    for name, settings in processors.items():
        subprocess.run([sys.executable, "-c", _PRODUCTS, tmp_path / name], env=os.environ | settings, check=True)
        torch.testing.assert_close(load_file(tmp_path / name), load_file(tmp_path / "own"), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(load_file(tmp_path / "avx2")["largest"], torch.ones(16, 16), atol=0.02, rtol=0)


@pytest.mark.parametrize("width, dtype", [(8, torch.float32), (80, torch.float16)])
def test_attention_in_place_gives_what_a_gpus_does(width, dtype):
    """Two rows share three slots. Six query heads share two of keys."""
    table = torch.tensor([[4, 2, 7, 0, 1], [4, 2, 7, 5, 4]])
    rows, positions = torch.tensor([0, 0, 1]), torch.tensor([3, 4, 3])
    angles = torch.randn(3, width // 2).repeat(1, 2)
    heads, buffers = torch.randn(3, 10, width), torch.randn(2, 2, 8, width).to(dtype)
    found = []
    for kind in InPlace, Gathering:
        keys, values = buffers.clone()
        attention = kind(table[rows, positions], table, rows, positions)
        found.append(
            [attention(heads.clone(), torch.stack([angles.cos(), angles.sin()]), keys, values, 0.3), keys, values]
        )
    torch.testing.assert_close(*found, atol=2e-3, rtol=2e-3)


def test_surprisals_are_torchs():
    logits, tokens = 30 * torch.randn(5, 1003), torch.tensor([1, 1002, 7, 7, 500])
    logits[:, 0] = -torch.inf
    torch.testing.assert_close(
        surprisals(logits, tokens), nn.functional.cross_entropy(logits, tokens, reduction="none")
    )


def test_a_kernel_refuses_a_tensor_that_it_would_misread():
    with pytest.raises(ValueError, match="contiguous"):
        linear.rotate(2, torch.zeros(2, 2, 8)[:, :, ::2])


def test_machine_code_is_kept_and_made_again_when_damaged_or_stale(monkeypatch, tmp_path):
    monkeypatch.setenv("SCTG_CACHE", str(tmp_path))
    monkeypatch.setattr(launch, "_loaded", launch._loaded.__wrapped__)
    compiled, compile_ = [], launch._compiled
    monkeypatch.setattr(launch, "_compiled", lambda *given: compiled.append(1) or compile_(*given))

    def run():
        lines = torch.ones(1, 2, 2)
        linear.rotate(1, lines)
        return lines[0, 0].tolist(), len(compiled)

    assert run() == run() == ([2, 0], 1)
    next(tmp_path.rglob("kernel.safetensors")).write_bytes(b"cut short")
    assert run() == ([2, 0], 2)
    monkeypatch.setattr(launch.inspect, "getsource", lambda function: "an edited kernel")
    assert run() == ([2, 0], 3)
