"""One training job, from its plan to its outcome."""
