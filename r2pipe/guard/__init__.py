"""What is stored for scoring, and the query that scores new rows."""
