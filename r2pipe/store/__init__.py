"""Results in a database: publishing, the run log and history."""
