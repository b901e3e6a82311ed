"""What each kind of campaign adds to the shared machinery."""
