repos:
  - repo: https://github.com/astral-sh/ruff-pre-commit
    # The version that the lint extra in setup.cfg pins.
    rev: v0.17.8
    hooks:
      - id: ruff-check
        args: [--fix]
      - id: ruff-format
