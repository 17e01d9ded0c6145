"""What is built around the estimators: the pipeline, pooling, model selection and distilling."""
