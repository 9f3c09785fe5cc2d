FROM python:3.13-slim AS build

RUN python -m venv /opt/netfit
ENV PATH=/opt/netfit/bin:$PATH
WORKDIR /source
COPY requirements/run.txt .
RUN pip install --no-cache-dir --requirement run.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .


FROM python:3.13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 netfit \
    && install -d -o netfit -g netfit -m 700 /data /var/cache/netfit
COPY --from=build /opt/netfit /opt/netfit
ENV PATH=/opt/netfit/bin:$PATH \
    NETFIT_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/var/cache/netfit
USER 10001
WORKDIR /home/netfit

# In this stage, because numba's cache holds the sources' paths and times.
RUN netfit compile

EXPOSE 8000
ENTRYPOINT ["netfit"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
