"""Custom ops as authors write them, each beside a twin with one fault (model-labelled)."""
