# From the repository's root: docker build -f deploy/Dockerfile -t stream-scale .
FROM python:3.12-bookworm AS build
WORKDIR /source
COPY pyproject.toml setup.py README.md LICENSE ./
COPY src src
RUN python -m venv /opt/stream-scale \
    && /opt/stream-scale/bin/pip install --no-cache-dir '.[protobuf]'

FROM python:3.12-slim-bookworm
COPY --from=build /opt/stream-scale /opt/stream-scale
# Matplotlib, which draws the drift report, needs a folder that it may write to.
ENV PATH=/opt/stream-scale/bin:$PATH MPLCONFIGDIR=/tmp
USER 65532:65532
EXPOSE 9100
ENTRYPOINT ["stream-scale"]
