"""Pretrained models of texts and of pictures, as functions from a batch to its rows."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from transformers.utils import cached_file

from .._typing import Array
from ._devices import own_modes
from ._pictures import as_picture

_PROBED_SIDE = 64


class TextEncoder:
    def __init__(self, identity: tuple[Any, ...], device: torch.device, **where: Any) -> None:
        self.identity = identity
        self.device = device
        self.model = SentenceTransformer(identity[0], device=str(device), **where).float()
        self.width = self(["text"]).shape[1]

    def __call__(self, items: list[Any]) -> Array:
        texts = list(map(self.describe, items))
        with own_modes(self.device):
            return self.model.encode(texts, batch_size=len(texts), show_progress_bar=False)

    def describe(self, item: Any) -> str:
        """Return what determines an item's row."""
        if not isinstance(item, str):
            raise ValueError(
                f"{self.identity[0]} is a model of texts, but X holds {item!r}. For a missing "
                'text, write "".'
            )
        return str(item)


class PictureEncoder:
    def __init__(self, identity: tuple[Any, ...], device: torch.device, **where: Any) -> None:
        self.identity = identity
        self.device = device
        name = identity[0]
        self.processor = transformers.AutoImageProcessor.from_pretrained(name, **where)
        model, loading = transformers.AutoModel.from_pretrained(
            name, output_loading_info=True, **where
        )
        self.model = model.float().to(device).eval()
        # Weights that the files lack are drawn at random. A ViT that was trained to classify has no
        # pooler, and its classifier reads the first token.
        missing = loading["missing_keys"]
        self.has_pooler = not any(key.startswith("pooler") for key in missing)
        if others := [key for key in missing if not key.startswith("pooler")]:
            raise ValueError(f"{name} lacks some of its weights, such as {others[0]}.")
        self.width = self([Image.new("RGB", (_PROBED_SIDE, _PROBED_SIDE))]).shape[1]

    def __call__(self, items: list[Any]) -> Array:
        with own_modes(self.device), torch.no_grad():
            inputs = self.processor(list(map(as_picture, items)), return_tensors="pt")
            outputs = self.model(**inputs.to(self.device))
        rows = outputs.get("pooler_output") if self.has_pooler else outputs.last_hidden_state[:, 0]
        if rows is None:
            raise ValueError(f"{self.identity[0]} gives no pooled output for a picture.")
        return rows.flatten(1).cpu().numpy()

    def describe(self, item: Any) -> Any:
        """Return what determines an item's row."""
        if isinstance(item, str | os.PathLike):
            return _describe_file(Path(item))
        picture = as_picture(item)
        return picture.size, picture.tobytes()


def find_revision(name: str, revision: str | None) -> str | None:
    """Return the commit that a name stands for on the Hub, or None for a folder."""
    if os.path.isdir(name):
        return None
    # The Hub's cache keeps each commit's files in a folder of its name.
    return Path(str(cached_file(name, transformers.CONFIG_NAME, revision=revision))).parent.name


def load_encoder(name: str, revision: str | None, device: torch.device) -> Any:
    files = sorted(Path(name).rglob("*")) if revision is None else []
    return _load((name, revision, *map(_describe_file, files)), device)


@lru_cache(maxsize=2)
def _load(identity: tuple[Any, ...], device: torch.device) -> Any:
    where = {"revision": identity[1], "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(identity[0], **where)
    kind: Any = transformers.MODEL_MAPPING.get(type(config), None)
    takes_pictures = getattr(kind, "main_input_name", None) == "pixel_values"
    with own_modes(device):
        return (PictureEncoder if takes_pictures else TextEncoder)(identity, device, **where)


def _describe_file(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns
