"""Loaders for the usual domain adaptation benchmarks.

The ``fetch_*`` functions look in the folder that the environment variable ``SDLK_DATA`` names,
which is never written to, and then in a cache, into which they download what is missing.
"""

from .._data.pictures import read_image
from ._ar_face import load_ar_face
from ._cells import fetch_pancreas
from ._digits import fetch_mnist, fetch_mnist_usps, fetch_svhn, fetch_usps
from ._features import fetch_office_caltech, fetch_reuters
from ._fields import fetch_corn, fetch_gas_sensors, fetch_heart_disease
from ._images import list_image_folder

__all__ = [
    "fetch_corn",
    "fetch_gas_sensors",
    "fetch_heart_disease",
    "fetch_mnist",
    "fetch_mnist_usps",
    "fetch_office_caltech",
    "fetch_pancreas",
    "fetch_reuters",
    "fetch_svhn",
    "fetch_usps",
    "list_image_folder",
    "load_ar_face",
    "read_image",
]
