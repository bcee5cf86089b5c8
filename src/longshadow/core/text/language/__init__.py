"""Reading requests out of English and Chinese text, without a model."""
