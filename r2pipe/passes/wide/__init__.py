"""The two steps that cost terms² a row, summing products and moving a row into its basis, by NumPy and BLAS.

SQL needs an expression for each pair of variables, and DuckDB must plan them all and carry a group's whole
factor through a join. BLAS takes all pairs in one call.
"""
