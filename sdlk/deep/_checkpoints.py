"""Store a run's state, so that a killed run can go on."""

import os
import pickle
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._stored import FORMAT_VERSION, check_format

_DAMAGE = pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, OSError, EOFError, LookupError
_ADDED_SINCE_FORMAT_1: dict[str, str] = {"backbone_learning_rate": "auto", "y_target": "None"}


class Checkpoint:
    """The one file of a run. ``identify`` describes its settings and data in a given format."""

    def __init__(self, folder: Any, identify: Callable[[int], dict[str, str]]) -> None:
        self.path = Path(folder).expanduser() / "checkpoint.pt"
        self.identify, self.identity = identify, identify(FORMAT_VERSION)
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = self._read()
            version = state["format"]
        except _DAMAGE as error:
            raise ValueError(f"{self.path} is not a GPTKL checkpoint, or is damaged.") from error
        check_format(version, str(self.path))
        ours = self.identity if version == FORMAT_VERSION else self.identify(version)
        stored = _ADDED_SINCE_FORMAT_1 | state["identity"]
        if changed := [name for name, value in stored.items() if ours.get(name) != value]:
            raise ValueError(
                f"{self.path} is from a run with other settings or data: {', '.join(changed)}. "
                "Delete it, or choose another checkpoint_dir."
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        # Another process may be saving to the same folder.
        partial = self.path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                torch.save({"format": FORMAT_VERSION, "identity": self.identity, **state}, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _read(self) -> Any:
        with self.path.open("rb") as file:
            # torch writes a checksum for each tensor, and never reads it.
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"{damaged} does not match its checksum")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
