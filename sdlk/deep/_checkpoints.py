"""Store a run's state, so that a killed run can go on."""

import os
import pickle
import uuid
import zipfile
from pathlib import Path
from typing import Any

import torch

from .._stored import FORMAT_VERSION, check_format

_DAMAGE = pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, OSError, EOFError, LookupError


class Checkpoint:
    """The one file of a run. ``identity`` describes its settings and data."""

    def __init__(self, folder: Any, identity: dict[str, str]) -> None:
        self.path = Path(folder).expanduser() / "checkpoint.pt"
        self.identity = identity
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
        ours = self.identity
        if version <= 3:
            from .._legacy.checkpoints import upgrade_checkpoint

            state = upgrade_checkpoint(state, ours)
        if changed := [name for name, text in state["identity"].items() if ours.get(name) != text]:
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
