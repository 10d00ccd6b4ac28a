"""What is kept: model versions, the count cache and scores."""
