"""The ready classifier and regressor, which hold a committee for each target."""
