"""The Celery app: claim a job, run the engine, report, commit."""
