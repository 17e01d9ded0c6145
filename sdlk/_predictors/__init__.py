"""The ready classifier and regressor, which hold an ensemble for each target."""
