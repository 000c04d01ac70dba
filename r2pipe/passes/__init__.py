"""The only code that reads the rows of a fit. A pass takes a typed query, and returns a typed record."""
