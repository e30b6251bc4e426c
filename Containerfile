# Two images. The last stage is Statebook with the bundled operators, and the base for the image of
# a project from `statebook init`. `--target sdk` stands in for Operator SDK's ansible-operator.
ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS programs
# Versions on conda-forge, as in --build-arg HELM=3.19.0. An empty one leaves the program out.
ARG KUSTOMIZE=5.8.1
ARG HELM=
ARG KUBECTL=
COPY operator/statebook/local/conda.py /build/conda.py
RUN python -m pip install --no-cache-dir py-rattler \
    && mkdir -p /build/prefix \
    && python /build/conda.py /build /opt/programs \
        ${KUSTOMIZE:+kustomize==$KUSTOMIZE} \
        ${HELM:+kubernetes-helm==$HELM} \
        ${KUBECTL:+kubernetes-client==$KUBECTL}

FROM ${PYTHON_IMAGE} AS source
RUN python -m pip install --no-cache-dir uv
COPY . /source
# A read-only root cannot keep bytecode, so it is compiled here. Ansible reads none for collections.
# As with pip, a file that does not compile is no reason to stop.
ENV UNCOMPILED=site-packages/(ansible_collections|ansible_test|kubernetes/aio)/

FROM source AS packages
RUN python -m venv /opt/venv \
    && python -m uv pip install --no-cache --python /opt/venv '/source[postgres]' \
    && { python -m compileall -q -j 0 -x "$UNCOMPILED" /opt/venv/lib || true; }

FROM source AS sdk-packages
# Projects run `pip install` as the image's user, and a closed environment would refuse that.
RUN python -m venv --system-site-packages /opt/venv \
    && python -m uv pip install --no-cache --python /opt/venv '/source[sdk]' \
    && { python -m compileall -q -j 0 -x "$UNCOMPILED" /opt/venv/lib || true; }

FROM ${PYTHON_IMAGE} AS base
# ssh refuses a uid that has no name, and libnss-wrapper lets the operator give it one.
# The slim image has no bytecode for the standard library, which would double a cold start.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libnss-wrapper openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -j 0 -x '/(site-packages|tests?)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=programs /build/prefix /opt/programs
ENV PATH=/opt/venv/bin:$PATH:/opt/programs/bin

# The user, paths and variables are ansible-operator's, because projects' Dockerfiles name them.
FROM base AS sdk
COPY --from=sdk-packages /opt/venv /opt/venv
ENV HOME=/opt/ansible USER_NAME=ansible USER_UID=1001
# The home is writable by group 0, which is what a pod with an arbitrary uid runs as.
RUN useradd --uid "$USER_UID" --gid 0 --no-create-home --home-dir "$HOME" "$USER_NAME" \
    && install -d -o "$USER_UID" -g 0 -m 775 "$HOME" "$HOME/.ansible" "$HOME/.ansible/tmp" \
    && install -d /etc/ansible \
    && printf '%s\n' '[defaults]' "roles_path = $HOME/roles" \
        'library = /usr/share/ansible/openshift' >/etc/ansible/ansible.cfg \
    && echo 'localhost ansible_connection=local' >/etc/ansible/hosts \
    && ln -s /usr/bin/tini /tini \
    && ln -s /opt/venv/bin/statebook /usr/local/bin/ansible-operator
WORKDIR /opt/ansible
USER 1001
ENTRYPOINT ["statebook", "run", "--watches-file=./watches.yaml"]

FROM base
COPY --from=packages /opt/venv /opt/venv
RUN useradd --uid 65532 --no-create-home --home-dir /tmp statebook
ENV HOME=/tmp

WORKDIR /opt/statebook
COPY watches.yaml .
COPY crds crds
COPY playbooks playbooks
COPY roles roles

# A number, so that the kubelet can check runAsNonRoot.
USER 65532
ENTRYPOINT ["statebook"]
CMD ["run"]
