# From the repository's root: docker build -f deploy/Dockerfile -t kube-resize-exporter .

# The Python that the tests run. To pin it or use a mirror: --build-arg BASE=...
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ENV PIP_CONSTRAINT=/src/constraints.txt PIP_NO_CACHE_DIR=1 PIP_ONLY_BINARY=:all:
WORKDIR /src
COPY constraints.txt ./
# Installed here because an isolated build would not be held to the constraints.
RUN python -m pip install hatchling
COPY pyproject.toml README.md LICENSE ./
COPY exporter exporter
COPY alerts alerts
COPY dashboards dashboards
RUN python -m hatchling build --target wheel \
 && python -m venv --without-pip /opt/venv \
 && python -m pip --python /opt/venv install "$(echo dist/*.whl)[node]"

FROM ${BASE}
LABEL org.opencontainers.image.title="kube-resize-exporter" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH RESIZE_EXPORTER_LISTEN=:8080
# A number, so that the kubelet can verify runAsNonRoot.
USER 65534:65534
EXPOSE 8080
ENTRYPOINT ["resize-exporter"]
CMD ["serve"]
