"""The size limits, which the manual's page on limits repeats."""

# Rows that the kernel's learning, neighbour graphs and class covariances look at.
SAMPLE_ROWS = 10_000
# Source rows that a predictor's baseline learns from: in memory or on disk, and on Dask.
BASELINE_ROWS = 1_000_000
BASELINE_DASK_ROWS = 100_000
# Rows of each domain that a projection on landmarks sums over.
SUMMED_ROWS = 50_000
# Target rows that a fit predicts. Of more, it reads only a sample.
PREDICTED_ROWS = 50_000
# Source rows that a model keeps for adapt: at most so many, and fewer past so many numbers.
KEPT_ROWS = 100_000
KEPT_NUMBERS = 2**23
# Numbers of the dense rows that a correction may make of sparse ones.
MAX_CORRECTED = 2**27
# Target rows that distil teaches the student on.
DISTILLED_ROWS = 100_000
AUTO_EXACT_ROWS = 5_000
AUTO_LANDMARKS = 2_000
MAX_EXACT_ROWS = 20_000
MAX_LANDMARKS = 10_000
MAX_ANCHORS = 10_000
MAX_COMPONENTS = 10_000
MAX_RANK = 4_000
MAX_CLASSES = 2_000
# A dense layer on more would take over a gigabyte to train.
MAX_DEEP_FEATURES = 250_000
# Target rows times classes, up to which a kernel keeps its class scores.
MAX_TARGET_SCORES = 1_000_000
MAX_MMD_ROWS = 50_000
# The eigenproblem holds fourth powers of the features, which must fit in a float64.
MAX_MAGNITUDE = 1e30
MAX_KERNEL_VALUE = 1e100


def describe_square(n_rows: int) -> str:
    """Describe how large a square float64 matrix would be."""
    return f"a {n_rows:,} x {n_rows:,} matrix of {8 * n_rows**2 / 1e9:,.1f} GB"
