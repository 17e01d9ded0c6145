"""What the displays share."""

from typing import Any


def new_axes(n_panels: int = 1, size: tuple[float, float] = (5.5, 4.2)) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(1, n_panels, figsize=size, layout="constrained")[1]


def write(text: Any, value: Any) -> None:
    """Set a matplotlib Text to the user's own words, in which ``$`` starts no formula."""
    text.set(text=str(value), parse_math=False, usetex=False)
