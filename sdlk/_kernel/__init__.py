"""The PDQK of Lu, Ma and Lin (2021), and learning its matrix M: the paper's Algorithm 1."""
