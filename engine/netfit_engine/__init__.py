"""Networks, training and models as a plain library: arrays in, model out."""
