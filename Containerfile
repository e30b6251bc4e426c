# Statebook with the bundled operators. It is also the base for the image of any other project.
ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS build
COPY . /source
# pip also compiles the bytecode, which a read-only root could not do later.
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir '/source[postgres]'

FROM ${PYTHON_IMAGE}
# git is for GitSync. Ansible wants its user to have a name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home --home-dir /tmp statebook
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp

WORKDIR /opt/statebook
COPY watches.yaml .
COPY crds crds
COPY playbooks playbooks
COPY roles roles

# A number, so that the kubelet can check runAsNonRoot.
USER 65532
ENTRYPOINT ["statebook"]
CMD ["run"]
