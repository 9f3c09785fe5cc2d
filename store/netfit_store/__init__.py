"""Datasets, jobs and models in Redis: the one owner of every key name and Lua script."""
