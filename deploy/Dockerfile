# Build from the repository's root:
#   docker build -f deploy/Dockerfile -t nosomap .
#   docker build -f deploy/Dockerfile -t nosomap-gpu --build-arg EXTRA=gpu .

# Dask sends pickled code, so this must be the minor version that clients run.
ARG PYTHON=3.13

FROM docker.io/library/python:${PYTHON}-slim AS build
ARG EXTRA=""
ENV UV_PROJECT_ENVIRONMENT=/opt/nosomap UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
# The libraries come first, so that a change to the code keeps their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-cache --no-dev --no-install-project ${EXTRA:+--extra "$EXTRA"}
COPY LICENSE README.md ./
COPY pipeline pipeline
COPY sql sql
COPY jobs jobs
RUN uv sync --locked --no-cache --no-dev --no-editable ${EXTRA:+--extra "$EXTRA"}

FROM docker.io/library/python:${PYTHON}-slim
# LightGBM's wheel links to the system's OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/nosomap /opt/nosomap
COPY deploy/dask.yaml /etc/dask/nosomap.yaml
COPY deploy/compose/make_bucket.py /opt/make_bucket.py
# Any user id can run the image: all that it writes goes under /tmp.
ENV PATH=/opt/nosomap/bin:$PATH HOME=/tmp USER=nosomap
WORKDIR /tmp
USER 10001:10001
CMD ["nosomap", "--help"]
