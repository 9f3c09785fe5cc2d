"""The requests that most end-to-end tests and benchmarks begin with."""

XOR = {
    "data": {"pairs": [[[0, 0], [0]], [[0, 1], [1]], [[1, 0], [1]], [[1, 1], [0]]]},
    "network": {"type": "mlp", "hidden": [2]},
}


def upload(client, content, **options):
    """Store a file's content as a dataset, and return its id."""
    reply = client.post("/v1/datasets", content=content, params=options)
    assert reply.is_success, reply.text
    return reply.json()["id"]


def submit(client, request):
    """Queue a job, and return it."""
    reply = client.post("/v1/jobs", json=request)
    assert reply.is_success, reply.text
    return reply.json()


def finished(client, job_id, seconds=120):
    """The job once it has ended, in whatever way."""
    reply = client.get(
        f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={seconds}"}, timeout=seconds + 30
    )
    job = reply.json()
    assert job.get("status") in {"succeeded", "failed", "cancelled"}, reply.text
    return job


def train(client, request, seconds=120):
    """Run a job that must succeed, and return it."""
    job = finished(client, submit(client, request)["id"], seconds)
    assert job["status"] == "succeeded", job
    return job
