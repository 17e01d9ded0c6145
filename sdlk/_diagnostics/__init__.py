"""What a predictor tells of a target that has no labels: reports, estimates and novelty."""
