"""Say how to install what this package needs."""


def require_torch() -> None:
    try:
        import torch  # noqa: F401
    except ModuleNotFoundError as error:
        raise ImportError(
            "GPTKL and sdlk.deep need torch. Install sdlk's 'deep' extra: in its source folder, "
            'run pip install ".[deep]".'
        ) from error


def require_transformers() -> None:
    try:
        import sentence_transformers  # noqa: F401
    except ModuleNotFoundError as error:
        raise ImportError(
            "Embedder needs sentence-transformers. Install sdlk's 'embed' extra: in its source "
            'folder, run pip install ".[embed]".'
        ) from error
