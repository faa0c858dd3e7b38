"""Where each editor works by default. docs/measurements.md has the evidence."""

from inspector.models.info import ModelInfo

# By (model_type, layers, width), so that a copy or a fine-tune under another name gets the same.
GPT2_XL = "gpt2", 48, 1600
MEASURED = {
    ("gpt2", 6, 768): 1,
    ("gpt2", 12, 768): 2,
    ("gpt2", 24, 1024): 5,
    ("gpt2", 36, 1280): 12,  # this and the next are the ROME authors'
    GPT2_XL: 17,
    ("gpt_neox", 12, 768): 1,
    ("llama", 30, 576): 3,
    ("llama", 32, 960): 3,
}


def default_layer(info: ModelInfo, method: str = "rome") -> int:
    """For MEMIT, the last of its layers."""
    rome = MEASURED.get(info.shape, round(info.layers / 6))
    return min({"ft": info.layers // 4, "ft+l": 0, "memit": max(rome, 3)}.get(method, rome), max(info.layers - 2, 0))


def edited_layers(info: ModelInfo, method: str, layer: int | None) -> list[int]:
    last = default_layer(info, method) if layer is None else int(layer)
    count = min(max(round(info.layers / 10), 3), 5) if method == "memit" else 1  # the paper has 5 of 48
    return list(range(max(last - count + 1, 0), last + 1))


def radius(info: ModelInfo) -> float:
    """How far FT+L lets a weight move: the paper's figures for GPT-2 XL and Medium."""
    return 5e-4 if info.shape == GPT2_XL else 2e-3
