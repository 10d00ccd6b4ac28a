"""One structure learner for each kind of model."""
