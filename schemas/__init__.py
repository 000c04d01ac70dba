"""pandera models of what goes in and what comes out."""
