"""What a researcher reads before opening a study: its cost, and its preregistration."""
