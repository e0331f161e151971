"""Read sequences, pairs or a table of counts into moves between states."""
