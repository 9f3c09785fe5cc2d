"""The Celery app: claim a task's job, run the engine, report, commit."""
