"""From a request and its tables to a checked plan and the samples to train on."""
