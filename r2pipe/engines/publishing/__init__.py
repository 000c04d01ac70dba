"""Creating, replacing and dropping stored objects: one Publisher for each engine."""
