"""Read input once, into one form.

`Domains` holds all of a fit's rows, and reads them only on demand. It draws a `Sample`, which is in
memory, and which every learner is fitted on. Start at `read_domains` in arguments.py.
"""
