"""The models that are measured, and their files."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Feed = dict[str, np.ndarray]

VOCODERS = (
    "multiband_melgan",
    "melgan",
    "hifigan_v1",
    "hifigan_v2",
    "hifigan_v3",
    "parallel_wavegan",
    "wavenet_mixture",
)
OTHERS = ("minilm", "resnet50", "vit", "gpt2", "piper")
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}


@dataclass(frozen=True)
class Subject:
    name: str
    path: Path
    inputs: Callable[[int, int], Feed]  # (batch, length) -> feed

    @property
    def prefix(self) -> Path:
        """Of the converted checkpoint."""
        return self.path.with_suffix("")

    @property
    def has_length(self) -> bool:
        return self.name not in ("resnet50", "vit")

    @property
    def longest(self) -> float:
        """A transformer's table of positions ends here."""
        return 512 if self.name in ("minilm", "gpt2") else np.inf


def prepare(name: str, folder: Path) -> Subject:
    """Exports or downloads the model, unless the folder has it."""
    from tests.models import FULL_CASES, export, pretrained

    path = folder / f"{name}.onnx"
    if name in FULL_CASES:
        if not path.exists():
            export(FULL_CASES[name], "torchscript" if name in VOCODERS else "dynamo", folder).rename(path)
        return Subject(name, path, FULL_CASES[name].inputs)
    if not path.exists():
        shutil.copy(getattr(pretrained, name)(), path)
    if name == "piper":
        # A phoneme lasts two or three frames, so its decoder sees lengths like the other vocoders'.
        return Subject(name, path, lambda batch, length: pretrained.piper_inputs(batch, -(-length // 2)))
    return Subject(name, path, pretrained.minilm_inputs)


def torch_model(name: str) -> Any:
    """The same architecture in PyTorch, with weight-norm folded as it would be for deployment."""
    import torch
    from torch.nn.utils import parametrize

    from tests.models import FULL_CASES

    if name == "minilm":
        import transformers

        return transformers.BertModel(transformers.BertConfig(**MINILM), add_pooling_layer=False).eval()
    model = FULL_CASES[name].model().eval()
    for module in list(model.modules()):
        if parametrize.is_parametrized(module):
            with torch.no_grad():
                parametrize.remove_parametrizations(module, "weight")
    return model


def default_folder() -> Path:
    return Path(tempfile.gettempdir()) / "onnx-mx-import-benchmarks"
