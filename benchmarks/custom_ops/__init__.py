"""Custom ops as authors write them, each beside a twin that has one fault. Labels are model-labelled."""
