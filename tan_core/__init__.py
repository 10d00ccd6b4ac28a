"""The mathematics of tan: count tables in, models and probabilities out. numpy only, no I/O."""
