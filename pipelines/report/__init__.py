"""Text and pictures for people: summaries and the HTML report."""
