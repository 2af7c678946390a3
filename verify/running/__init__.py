"""Running many checks: in worker processes or on a cluster, for a time, and not twice."""
