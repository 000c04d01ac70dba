"""pandera models of what goes in and what comes out."""

import warnings

with warnings.catch_warnings():
    # pandera imports Spark's pandas API wherever Spark is installed, and that warns about pandas versions.
    warnings.filterwarnings("ignore", "PySpark does not", FutureWarning)
    import pandera.polars  # noqa: F401
