"""A fit for people: in words, in plots and as a page."""
