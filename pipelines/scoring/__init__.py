"""From a model and a source to stored scores, and the checks on those."""
