"""Launchers as authors write them. Their labels are model-labelled, and checked by running."""
