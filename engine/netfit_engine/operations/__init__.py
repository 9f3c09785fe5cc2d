"""What a model is asked and what it answers, for every interface to share."""
