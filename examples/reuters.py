"""Reuters-21578, the text tasks of Lu, Ma and Lin.

Our copy of the paper ends before their protocol, so this is the usual one: tell two top topics
apart, where the source and the target hold different subtopics, with all rows used.
"""

from common.all_rows import run_on_all_rows
from common.tasks import REUTERS

if __name__ == "__main__":
    run_on_all_rows(__doc__, REUTERS, "reuters", unit_rows=False)
