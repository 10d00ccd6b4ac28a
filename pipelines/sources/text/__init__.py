"""Tables saved as text or spreadsheets, read as people really write them."""
