"""Which policy lines would close what a run found. Each is tried on the run's recorded calls."""
