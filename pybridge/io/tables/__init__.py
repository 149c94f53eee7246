"""Tables saved as files."""
