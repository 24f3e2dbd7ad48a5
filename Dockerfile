# Any Debian or Ubuntu with Python 3.11 or later in its archive, or any image that has that Python and venv.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS runtime
RUN command -v python3 || { \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3 \
      && rm -rf /var/lib/apt/lists/* /var/cache/apt/*; \
    }

FROM runtime AS build
RUN python3 -m ensurepip --version || { \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv; \
    }
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/pressure-extender
COPY . /source
# Wheels only, so that no architecture needs a compiler. Both secrets are optional and serve a private index.
# The libraries' tests and the Kubernetes client's asyncio twin are never imported.
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf \
    --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
    && /opt/pip/bin/pip --python /opt/pressure-extender/bin/python install \
      --no-cache-dir --only-binary :all: --constraint /source/constraints.txt /source \
    && find /opt/pressure-extender -type d '(' -name tests -o -path '*/kubernetes/aio' ')' -prune -exec rm -r {} +

FROM runtime
LABEL org.opencontainers.image.title=pressure-extender org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /opt/pressure-extender /opt/pressure-extender
# The arrays are small, and OpenBLAS would start a thread for each CPU of the node.
ENV PATH=/opt/pressure-extender/bin:$PATH OPENBLAS_NUM_THREADS=1
# Not the customary 65532: in the host's PID namespace, the agent could signal other pods of its own user.
USER 61427:61427
ENTRYPOINT ["pressure-extender"]
CMD ["--help"]
