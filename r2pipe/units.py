"""Dates and times are fitted as days since 1970-01-01."""

SECONDS_PER_DAY = 86_400
