"""The arithmetic of a fit, in NumPy alone. It knows nothing of queries."""
