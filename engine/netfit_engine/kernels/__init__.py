"""The compiled, sequential parts: the forward recursion and its derivatives."""
