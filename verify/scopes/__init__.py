"""What a check ranges over, and how hard it looks."""
