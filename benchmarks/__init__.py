"""Speed beside what a competent user would write by hand. Run `python -m benchmarks --help`."""

import search  # noqa: F401  (it keeps Ray and MLflow off the network, and must come before them)
