"""What any fit holds: its parts, the summaries of its draws, and its file."""
