"""What follows from a model: mean-field, samples and log Z."""
