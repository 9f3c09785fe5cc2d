"""The API under uvicorn."""

import uvicorn

# Event streams never end by themselves, so stopping does not wait long for open requests.
DRAIN_SECONDS = 3
# Longer than proxies and clients keep an idle connection, so that they close it first.
KEEP_ALIVE_SECONDS = 75
# A process that is still importing on a busy machine must not be taken for dead.
PROCESS_CHECK_SECONDS = 60


def run_api(*, host: str, port: int, processes: int) -> None:
    uvicorn.run(
        "netfit_service.app:create_app",
        factory=True,
        host=host,
        port=port,
        workers=processes,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http="netfit_service.protocol:Protocol",
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=PROCESS_CHECK_SECONDS,
    )
