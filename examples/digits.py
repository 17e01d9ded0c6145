"""MNIST and USPS, the digit tasks of Lu, Ma and Lin.

Our copy of the paper ends before their protocol, so this is the usual one (Long et al., 2013):
2,000 MNIST and 1,800 USPS images of 16 x 16 pixels, scaled to unit length, all of them used.
"""

from common.all_rows import run_on_all_rows
from common.tasks import DIGITS

if __name__ == "__main__":
    run_on_all_rows(__doc__, DIGITS, "digits", unit_rows=True)
