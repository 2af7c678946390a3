"""The `schedule` obligation: scheduled loops do just what the compute's own loops do."""
