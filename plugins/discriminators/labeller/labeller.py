"""Labels for finished documents, from a schema's `labeller.safetensors`."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from sctg.core import Context, Document
from sctg.core.store import backbone_of
from sctg.core.tagging import load_network
from sctg.plugins.discriminators.labeller.network import Labeller, Shape
from sctg.plugins.discriminators.labeller.reader import PassageReader

LABELLER_FILE = "labeller.safetensors"


def labeller_needs(context: Context) -> list[Path | str]:
    path = context.schema.trained(context.schema.file(LABELLER_FILE), "labeller")
    return [path, backbone_of(path)]


def labeller_scores(documents: Sequence[Document], context: Context) -> list[Tensor]:
    """log p(label) from the text alone, `[sentences, labels]` per document. A gap has no row."""
    path = context.schema.trained(context.schema.file(LABELLER_FILE), "labeller")
    reader, labeller = context.cached(("labeller", path, context.device), lambda: _load(path, context))
    return [
        labeller(labeller.see(*reader.read([document])))
        if document.texts
        else labeller.bias.new_zeros(0, len(labeller.bias))
        for document in documents
    ]


def _load(path: Path, context: Context) -> tuple[PassageReader, Labeller]:
    labeller = load_network(path, Shape, Labeller, context.schema.labels)
    return PassageReader(backbone_of(path), labeller.shape.layer, context.device), labeller
