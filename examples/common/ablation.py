"""The forms of GPTKL that its two examples compare."""

VARIANTS = {
    "source only": {"tkl_weight": 0, "mi_weight": 0},
    "L_MI alone": {"tkl_weight": 0},
    "L_TKL alone": {"mi_weight": 0},
    "GPTKL": {},
}


def choose_variants(ablation: bool) -> dict[str, dict[str, float]]:
    return VARIANTS if ablation else {name: VARIANTS[name] for name in ("source only", "GPTKL")}
