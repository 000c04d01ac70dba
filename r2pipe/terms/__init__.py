"""A spec and a source's columns become a design: its terms, categories and keys as SQL."""
